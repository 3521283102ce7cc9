// Operators that make tensors from attributes and shapes.

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/kernel/sizes.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

template <typename T>
Tensor tensor_of(const std::vector<T>& values, std::vector<int64_t> shape) {
  Tensor tensor(std::is_integral_v<T> ? DType::i64 : DType::f32, std::move(shape));
  for (int64_t n = 0; n < std::ssize(values); ++n) {
    if constexpr (std::is_integral_v<T>) {
      tensor.set_integer(n, values[n]);
    } else {
      tensor.set_float(n, values[n]);
    }
  }
  return tensor;
}

Tensor constant_of(NodeImport& n) {
  const auto listed = [](const auto& values) { return tensor_of(values, {std::ssize(values)}); };
  if (n.has("value_int")) return tensor_of(std::vector{n.integer("value_int")}, {});
  if (n.has("value_float")) return tensor_of(std::vector{n.real("value_float")}, {});
  if (n.has("value_ints")) return listed(n.integers("value_ints"));
  if (n.has("value_floats")) return listed(n.reals("value_floats"));
  if (!n.has("value")) n.refuse_unread();  // Names a string or sparse value.
  return n.tensor("value");
}

Value shape_of(NodeImport& n) {
  const Expr rank = std::ssize(n.shape());
  const Stride taken = slice_of(rank, n.integer("start", 0), n.integer("end", rank->integer), 1);
  const Shape extents = part(from(n.shape(), taken.begin->integer), 0, taken.count->integer);
  return n.graph().call(list(DType::i64, {taken.count}, extents), {});
}

Value constant_of_shape(NodeImport& n) {
  const Tensor value = n.has("value") ? n.tensor("value") : Tensor(DType::f32, {1});
  if (value.element_count() != 1) throw InputError("the attribute 'value' must have one element");
  return n.graph().call(full(n.list(0), element_of(value, 0)), {});
}

Value eye_like(NodeImport& n) {
  require_rank("the input", n.type(), 2);
  const DType dtype = n.dtype("dtype", n.type().dtype);
  const auto element = [&](const Index& i) {
    return cast(dtype, equal(i[1] - i[0], n.integer("k", 0)));
  };
  return n.graph().call(generate("eye", n.shape(), element), {});
}

}  // namespace

void add_source_operators(OperatorTable& table) {
  table["Constant"] = [](NodeImport& n) { return n.graph().constant(constant_of(n)); };
  table["ConstantOfShape"] = constant_of_shape;
  table["EyeLike"] = eye_like;
  table["Shape"] = shape_of;
  table["Size"] = [](NodeImport& n) { return n.run(full({}, element_count(n.shape()))); };
  table["Range"] = [](NodeImport& n) {
    n.require_default("stash_type", 1);
    // ONNX Runtime and ONNX's reference count in doubles, where 1 / 0.01f is just above 100.
    const DType counting = is_half(n.type().dtype) ? DType::f32 : DType::f64;
    return n.run(arange(n.scalar(0), n.scalar(1), n.scalar(2), counting));
  };
}

}  // namespace hone::onnx
