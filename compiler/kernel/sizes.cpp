#include "compiler/kernel/sizes.h"

#include "compiler/kernel/evaluate.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone {

TensorType type_of(const Tensor& tensor) {
  return {tensor.dtype(), Shape(tensor.shape().begin(), tensor.shape().end())};
}

Expr element_of(const Tensor& tensor, int64_t index) {
  return is_float(tensor.dtype()) ? float_constant(tensor.dtype(), tensor.get_float(index))
                                  : integer_constant(tensor.dtype(), tensor.get_integer(index));
}

void set_element(const Tensor& tensor, int64_t index, const Expr& constant) {
  HONE_CHECK(constant->op == Op::constant && constant->dtype == tensor.dtype());
  if (is_float(tensor.dtype())) {
    tensor.set_float(index, constant->real);
  } else {
    tensor.set_integer(index, constant->integer);
  }
}

int64_t evaluate_size(const Expr& expr, const Bindings& sizes) {
  const Expr bound = substitute(expr, sizes);
  if (const std::optional<int64_t> number = bound.as_integer()) return *number;
  const std::set<std::string> unbound = variables_of(bound);
  if (!unbound.empty()) throw InputError("the size '{}' has no value", *unbound.begin());
  return Evaluator(bound, {}, Precision::declared).evaluate({}, 1)[0].integer;
}

std::vector<int64_t> evaluate_shape(const Shape& shape, const Bindings& sizes) {
  std::vector<int64_t> extents;
  extents.reserve(shape.size());
  for (const Expr& extent : shape) extents.push_back(evaluate_size(extent, sizes));
  return extents;
}

TensorType bind_sizes(const TensorType& type, const Bindings& sizes) {
  TensorType result = type;
  for (Expr& extent : result.shape) extent = simplify(substitute(extent, sizes));
  return result;
}

void bind_lone_sizes(const Shape& pattern, const Shape& actual, Bindings& sizes) {
  for (size_t i = 0; i < pattern.size() && i < actual.size(); ++i) {
    if (pattern[i]->op == Op::variable) sizes.emplace(pattern[i]->name, actual[i]);
  }
}

void match_tensors(const std::vector<TensorType>& types, const std::vector<Tensor>& tensors,
                   const std::string& what, Bindings& sizes) {
  if (types.size() != tensors.size()) {
    throw InputError("expected {} {}s, but got {}", types.size(), what, tensors.size());
  }
  for (size_t i = 0; i < types.size(); ++i) {
    bind_lone_sizes(types[i].shape, type_of(tensors[i]).shape, sizes);
  }
  for (size_t i = 0; i < types.size(); ++i) {
    const Tensor& tensor = tensors[i];
    if (tensor.dtype() != types[i].dtype || tensor.shape().size() != types[i].shape.size() ||
        tensor.shape() != evaluate_shape(types[i].shape, sizes)) {
      throw InputError("{} {} must be {}, but is {}", what, i, to_text(bind_sizes(types[i], sizes)),
                       to_text(type_of(tensor)));
    }
  }
}

}  // namespace hone
