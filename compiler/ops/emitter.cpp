#include "compiler/ops/emitter.h"

#include <algorithm>
#include <iterator>

#include "compiler/kernel/check_indices.h"
#include "compiler/kernel/rename.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "compiler/kernel/verify.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/shapes.h"
#include "compiler/ops/size_arithmetic.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

/// Shapes, axes and pads are far shorter; this keeps a mistaken operand from exhausting memory.
constexpr int64_t most_listed_elements = 4096;

/// An extent that names the one before it twice doubles with each layer, so a long one gets a size
/// of its own. Kernels of that size cannot be tuned, so this is far above what layers usually give.
constexpr int64_t most_operations_in_an_extent = 200;
/// Each size is an argument of every kernel that has the extent.
constexpr size_t most_sizes_in_an_extent = 16;

Expr restate(Emitter& graph, const Expr& expr) {
  return as_size_arithmetic(expr, [&](const Expr& condition) {
    graph.require(condition, fmt::format("a shape rests on {}, so a dimension cannot be empty",
                                         to_text(condition)));
  });
}

/// Checks the indices that rest on run-time values, so that no value can cause a stray access.
Kernel with_checks(Kernel kernel) {
  // Only an empty loop holds a plain read of an empty tensor, which the checker would refuse.
  const auto drop_empty_read = [&](const Expr& node) {
    const bool is_unreachable = node->op == Op::load &&
                                element_count(kernel.type_of(node->name).shape) == 0 &&
                                std::ranges::none_of(node->args, reads_tensor);
    return is_unreachable ? integer_constant(node->dtype, 0) : node;
  };
  for (Stage& stage : kernel.stages) {
    stage =
        stage.with_expressions([&](const Expr& expr) { return rewrite(expr, drop_empty_read); });
  }
  return check_indices(kernel);
}

}  // namespace

Value Emitter::constant(const Tensor& tensor) {
  return add(Constant{tensor}, {}, {type_of(tensor)})[0];
}

Value Emitter::reshape(const Value& value, const Shape& shape) {
  TensorType type{value.type.dtype, {}};
  for (const Expr& extent : shape) type.shape.push_back(size(extent));
  if (type == value.type) return value;
  const Expr before = element_count(value.type.shape);
  const Expr after = element_count(type.shape);
  if (before.as_integer() && after.as_integer() && before != after) {
    throw InputError("{} does not fit the shape {}", to_text(value.type), describe(type.shape));
  }
  observer_(equal(before, after));
  return add(Reshape{}, {value}, {type})[0];
}

Value Emitter::call(Kernel kernel, std::vector<Value> args) {
  return call_all(std::move(kernel), std::move(args))[0];
}

std::vector<Value> Emitter::call_all(Kernel kernel, std::vector<Value> args) {
  HONE_CHECK(kernel.inputs.size() == args.size());
  for (size_t n = 0; n < args.size(); ++n) {
    TensorType& type = kernel.inputs[n].type;
    HONE_CHECK(type.dtype == args[n].type.dtype);
    require_same_extents(args[n].type, type.shape);
    args[n] = reshape(args[n], type.shape);
    type = args[n].type;
  }
  for (Stage& stage : kernel.stages) {
    for (Axis& axis : stage.axes) axis.extent = size(axis.extent);
    for (Axis& axis : stage.inner_axes) axis.extent = size(axis.extent);
    stage = stage.with_expressions(fold_literals);
    observer_(stage.value);
  }
  const size_t operand_count = args.size();
  pass_read_tensors(kernel, args);
  verify(kernel);
  if (args.size() > operand_count || uses_bound_size(kernel)) kernel = with_checks(kernel);
  std::vector<TensorType> types;
  for (const std::string& output : kernel.outputs) types.push_back(kernel.type_of(output));
  return add(KernelCall{std::move(kernel)}, args, types);
}

/// A reshape checks only the count of elements, which is enough unless two extents are in doubt.
void Emitter::require_same_extents(const TensorType& type, const Shape& shape) {
  if (type.shape.size() != shape.size()) return;
  Expr fits = integer_constant(DType::boolean, 1);
  int doubts = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Expr is_same = simplify(equal(type.shape[d], size(shape[d])));
    if (is_same.as_integer() == 1) continue;
    fits = fits & is_same;
    ++doubts;
  }
  if (doubts > 1)
    require(fits, fmt::format("{} must have the shape {}", to_text(type), describe(shape)));
}

bool Emitter::uses_bound_size(const Kernel& kernel) const {
  return std::ranges::any_of(sizes_of(kernel),
                             [&](const std::string& size) { return bound_sizes_.contains(size); });
}

void Emitter::pass_read_tensors(Kernel& kernel, std::vector<Value>& args) const {
  Renaming names;
  for (const Stage& stage : kernel.stages) {
    for (const Expr& expr : stage.expressions()) {
      for (const Expr& loaded : loads_of(expr)) {
        const auto found = read_.find(loaded->name);
        if (found == read_.end() || names.contains(loaded->name)) continue;
        const std::string name = fmt::format("given{}", names.size());
        names.emplace(loaded->name, name);
        kernel.inputs.push_back({name, found->second.type});
        args.push_back(found->second);
      }
    }
  }
  if (!names.empty()) kernel = rename_tensors(kernel, names);
}

std::vector<Value> Emitter::add(Operation operation, const std::vector<Value>& args,
                                const std::vector<TensorType>& result_types) {
  Node node{.operation = std::move(operation), .sources = sources_};
  for (const Value& arg : args) node.args.push_back(arg.name);
  for (const TensorType& type : result_types) {
    require_within_limits(type);
    node.results.push_back({fresh_name_(hint_), type});
  }
  known_.note(node);
  return nodes_.emplace_back(std::move(node)).results;
}

void Emitter::declare(const Value& value, DType dtype) {
  std::string name = value.name;
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    const auto result = std::ranges::find(node->results, name, &Value::name);
    if (result == node->results.end()) continue;
    if (!std::holds_alternative<Reshape>(node->operation)) {
      result->declared = dtype;
      return;
    }
    name = node->args[0];
  }
}

void Emitter::require(const Expr& condition, const std::string& message) {
  Expr holds = fold_literals(condition);
  if (holds.as_integer() == 1) return;
  if (holds.as_integer() == 0) throw InputError("{}", message);
  observer_(holds);
  if (!is_size_arithmetic(holds)) holds = equal(size(cast(DType::i64, holds)), 1);
  if (required_.insert(holds).second) add(Require{holds, message}, {}, {});
}

Expr Emitter::new_size() { return variable(new_sizes_.emplace_back(fresh_name_("n"))); }

Expr Emitter::size(const Expr& extent) {
  Expr folded = restate(*this, fold_literals(extent));
  if (folded.as_integer().value_or(0) < 0) {
    throw InputError("an extent cannot be {}", to_text(folded));
  }
  if (is_size_arithmetic(folded)) {
    folded = without_idle_clamps(folded);
    if (folded->operations <= most_operations_in_an_extent &&
        variables_of(folded).size() <= most_sizes_in_an_extent) {
      return folded;
    }
  }
  if (const auto found = bound_extents_.find(folded); found != bound_extents_.end()) {
    return found->second;
  }
  const Expr bound = new_size();
  add(BindSize{bound->name}, {call(full({}, folded), {})}, {});
  bound_sizes_.insert(bound->name);
  return bound_extents_.emplace(folded, bound).first->second;
}

std::vector<Expr> Emitter::elements(const Value& value) {
  const std::optional<int64_t> count = element_count(value.type.shape).as_integer();
  if (!count || *count > most_listed_elements) {
    throw InputError("'{}' must be a short list of a fixed length, but is {}", value.name,
                     to_text(value.type));
  }
  const Operand tensor{"@" + value.name, value.type};  // No kernel's own tensor has such a name.
  read_.emplace(tensor.name, value);
  std::vector<Expr> result;
  for (int64_t n = 0; n < *count; ++n) {
    const std::optional<Expr> known = known_.find(value.name, n);
    result.push_back(known ? restate(*this, respelled(*known))
                           : fold_literals(tensor(unflatten_index(n, tensor.shape()))));
  }
  return result;
}

Expr Emitter::element(const Value& value) {
  if (element_count(value.type.shape) != 1) {
    throw InputError("'{}' must have one element, but is {}", value.name, to_text(value.type));
  }
  return elements(value)[0];
}

Block Emitter::block(const std::function<std::vector<Value>()>& emit) {
  std::vector<Node> outer_nodes = std::exchange(nodes_, {});
  auto outer_extents = bound_extents_;
  auto outer_required = std::exchange(required_, {});
  Bindings outer_spellings = spellings_;
  const auto leave = [&] {
    spellings_ = std::move(outer_spellings);
    bound_extents_ = std::move(outer_extents);
    required_ = std::move(outer_required);
    return std::exchange(nodes_, std::move(outer_nodes));
  };
  Block result;
  try {
    for (const Value& value : emit()) result.results.push_back(value.name);
  } catch (const InputError&) {
    leave();
    throw;
  }
  result.nodes = leave();
  return result;
}

void Emitter::append(std::vector<Node> nodes) {
  std::ranges::move(nodes, std::back_inserter(nodes_));
}

void Emitter::respell(const std::string& size, const Expr& other) {
  for (auto& [name, spelling] : spellings_) spelling = substitute(spelling, {{size, other}});
  spellings_[size] = other;
}

Expr Emitter::respelled(const Expr& expr) const {
  const Expr changed = spellings_.empty() ? expr : substitute(expr, spellings_);
  return changed == expr ? expr : fold_literals(changed);
}

Value Emitter::respelled(const Value& value) {
  Shape shape = value.type.shape;
  for (Expr& extent : shape) extent = respelled(extent);
  return shape == value.type.shape ? value : reshape(value, shape);
}

std::vector<TensorType> types_of(const std::vector<Value>& values) {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (const Value& value : values) types.push_back(value.type);
  return types;
}

}  // namespace hone::ops
