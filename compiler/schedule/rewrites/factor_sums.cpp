#include "compiler/schedule/rewrites/factor_sums.h"

#include <algorithm>
#include <set>

#include "compiler/schedule/edit_kernel.h"

namespace hone {
namespace {

/// Whether `access` loads `exp(x - peak)`, where the peak is a maximum. Such weights are at most 1.
bool loads_softmax_weight(const Kernel& kernel, const Expr& access) {
  const auto stage_of = [&](const Expr& expr) {
    return expr->op == Op::load ? kernel.find_stage(expr->name) : nullptr;
  };
  const Stage* weight = stage_of(access);
  if (weight == nullptr || weight->kind != Stage::Kind::map || weight->value->op != Op::exp ||
      weight->value[0]->op != Op::sub) {
    return false;
  }
  const Stage* peak = stage_of(weight->value[0][1]);
  return peak != nullptr && peak->kind == Stage::Kind::reduce && peak->combiner == Combiner::max;
}

std::vector<Stage> factor_sum(const Kernel& kernel, const Stage& stage) {
  if (stage.kind != Stage::Kind::reduce || stage.combiner != Combiner::sum ||
      stage.value->op != Op::mul || stage.value->dtype != DType::f32) {
    return {};
  }
  const auto varies = [&](const Expr& factor) {
    const std::set<std::string> used = variables_of(factor);
    return std::ranges::any_of(stage.inner_axes,
                               [&](const Axis& axis) { return used.contains(axis.name); });
  };
  for (const size_t side : {0, 1}) {
    const Expr& operand = stage.value[side];
    const Stage* source = operand->op == Op::load ? kernel.find_stage(operand->name) : nullptr;
    if (source == nullptr || source->kind != Stage::Kind::map || source->value->op != Op::mul)
      continue;
    const Expr product = value_at(*source, operand->args);
    // Any other terms may need their factor to stay within the range of `f32`.
    if (!loads_softmax_weight(kernel, product[0]) || product[1]->op != Op::load ||
        varies(product[1]))
      continue;
    Stage unscaled = stage;
    unscaled.name = fresh_name(kernel, stage.name + "_unscaled");
    unscaled.value = product[0] * stage.value[1 - side];
    Expr scaled = load(unscaled.name, DType::f32, variables_for(stage.axes)) * product[1];
    // The factor of an empty sum may be infinite.
    for (const Axis& axis : stage.inner_axes)
      scaled = select(less(0, axis.extent), scaled, float_constant(DType::f32, 0));
    return {unscaled, {stage.name, stage.axes, scaled}};
  }
  return {};
}

}  // namespace

std::optional<Kernel> factor_sums(const Kernel& kernel) {
  return expand_stages(kernel, [&](const Stage& stage) { return factor_sum(kernel, stage); });
}

}  // namespace hone
