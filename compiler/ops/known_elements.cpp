#include "compiler/ops/known_elements.h"

#include <algorithm>

#include "compiler/kernel/evaluate.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/tuple.h"
#include "compiler/ops/kernel_builder.h"
#include "compiler/ops/shapes.h"

namespace hone::ops {
namespace {

/// Enough for the pads of a tensor of any likely rank.
constexpr int64_t most_elements = 64;

bool is_small(const Shape& shape) {
  return element_count(shape).as_integer().value_or(most_elements + 1) <= most_elements;
}

Expr fold_node(const Expr& node) {
  // Some exporters compute shapes in `i32`.
  if (node->op == Op::cast && node->dtype == DType::i64 && node[0]->op == Op::cast &&
      node[0]->dtype == DType::i32 && node[0][0]->op == Op::variable) {
    return node[0][0];
  }
  const auto is_constant = [](const Expr& arg) { return arg->op == Op::constant; };
  if (node->args.empty() || node->op == Op::load || node->op == Op::checked ||
      node->op == Op::tuple || !std::ranges::all_of(node->args, is_constant)) {
    return node;
  }
  const Scalar value = Evaluator(node, {}, Precision::declared).evaluate({}, 1)[0];
  return is_float(node->dtype) ? float_constant(node->dtype, value.real)
                               : integer_constant(node->dtype, value.integer);
}

Shape extents_of(const std::vector<Axis>& axes) {
  Shape shape;
  for (const Axis& axis : axes) shape.push_back(axis.extent);
  return shape;
}

void bind_axes(const std::vector<Axis>& axes, int64_t offset, Bindings& bindings) {
  const Index index = unflatten_index(offset, extents_of(axes));
  for (size_t d = 0; d < axes.size(); ++d) bindings[axes[d].name] = simplify(index[d]);
}

/// The row-major place that `loaded` reads, if it is a number and in bounds.
std::optional<int64_t> offset_of(const Expr& loaded, const Shape& shape) {
  Expr inside = integer_constant(DType::boolean, 1);
  for (size_t d = 0; d < shape.size(); ++d) {
    inside = inside & less_equal(0, loaded[d]) & less(loaded[d], shape[d]);
  }
  if (fold_literals(inside).as_integer() != 1) return std::nullopt;
  return fold_literals(flatten_index(loaded->args, shape)).as_integer();
}

}  // namespace

Expr fold_literals(const Expr& expr) { return simplify(rewrite(simplify(expr), fold_node)); }

const Tensor* KnownElements::constant(const std::string& value) const {
  const auto found = definitions_.find(value);
  const auto* defined =
      found == definitions_.end() ? nullptr : std::get_if<Constant>(&found->second->operation);
  return defined == nullptr ? nullptr : &defined->tensor;
}

void KnownElements::note(const Node& node) {
  const bool is_wanted =
      std::holds_alternative<Constant>(node.operation) ||
      std::holds_alternative<Reshape>(node.operation) ||
      (std::holds_alternative<KernelCall>(node.operation) && is_small(node.results[0].type.shape));
  if (!is_wanted) return;
  const auto shared = std::make_shared<const Node>(node);
  for (const Value& result : node.results) definitions_.emplace(result.name, shared);
}

std::optional<Expr> KnownElements::find(const std::string& value, int64_t offset) {
  const auto definition = definitions_.find(value);
  if (definition == definitions_.end()) return std::nullopt;
  if (const auto found = found_.find({value, offset}); found != found_.end()) return found->second;
  return found_[{value, offset}] = evaluate(*definition->second, value, offset);
}

std::optional<Expr> KnownElements::evaluate(const Node& node, const std::string& value,
                                            int64_t offset) {
  if (const auto* constant = std::get_if<Constant>(&node.operation)) {
    if (offset >= constant->tensor.element_count()) return std::nullopt;
    return element_of(constant->tensor, offset);
  }
  if (std::holds_alternative<Reshape>(node.operation)) return find(node.args[0], offset);
  const Kernel& kernel = std::get<KernelCall>(node.operation).kernel;
  const auto result = std::ranges::find(node.results, value, &Value::name);
  return evaluate_stage(node, *kernel.find_stage(kernel.outputs[result - node.results.begin()]),
                        offset);
}

std::optional<Expr> KnownElements::evaluate_stage(const Node& call, const Stage& stage,
                                                  int64_t offset) {
  const Shape inner = extents_of(stage.inner_axes);
  const bool is_reduction = stage.kind == Stage::Kind::reduce;
  if (stage.kind != Stage::Kind::map && !(is_reduction && is_small(inner))) return std::nullopt;
  Bindings axes;
  bind_axes(stage.axes, offset, axes);
  const bool has_tuple = stage.combiner == Combiner::tuple;
  std::optional<Tuple> so_far;
  for (int64_t n = 0; n < element_count(inner)->integer; ++n) {
    bind_axes(stage.inner_axes, n, axes);
    const Expr term = replace_loads(call, substitute(stage.value, axes));
    if (reads_tensor(term)) return std::nullopt;
    if (!so_far) {
      so_far = terms_of(term);
      continue;
    }
    so_far = has_tuple ? combine(stage.tuple, *so_far, term->args)
                       : Tuple{combine(stage.combiner, so_far->front(), term)};
    for (Expr& each : *so_far) each = fold_literals(each);
  }
  const Tuple total = so_far ? *so_far : identities_of(stage);
  return has_tuple ? fold_literals(result_of(stage.tuple, total)) : total[0];
}

Expr KnownElements::replace_loads(const Node& call, const Expr& expr) {
  const Kernel& kernel = std::get<KernelCall>(call.operation).kernel;
  return fold_literals(rewrite(simplify(expr), [&](const Expr& node) {
    if (node->op != Op::load) return node;
    const std::optional<int64_t> offset = offset_of(node, kernel.type_of(node->name).shape);
    if (!offset) return node;
    if (const Input* input = kernel.find_input(node->name)) {
      return find(call.args[input - kernel.inputs.data()], *offset).value_or(node);
    }
    return evaluate_stage(call, *kernel.find_stage(node->name), *offset).value_or(node);
  }));
}

}  // namespace hone::ops
