#include "compiler/schedule/rewrites/widen.h"

#include "compiler/schedule/edit_kernel.h"

namespace hone {
namespace {

/// `stage` computed in the type `wide`, then a map that narrows it.
std::vector<Stage> widened(const Kernel& kernel, const Stage& stage, DType wide) {
  Stage inner = stage;
  inner.name = fresh_name(kernel, stage.name + "_wide");
  inner.value = cast(wide, stage.value);
  const Expr result = load(inner.name, wide, variables_for(stage.axes));
  return {inner, {stage.name, stage.axes, cast(stage.value->dtype, result)}};
}

}  // namespace

std::optional<Kernel> widen_sums(const Kernel& kernel) {
  return expand_stages(kernel, [&](const Stage& stage) {
    const bool applies = stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::sum &&
                         stage.value->dtype == DType::f32;
    return applies ? widened(kernel, stage, DType::f64) : std::vector<Stage>{};
  });
}

Kernel widen_half_scans(const Kernel& kernel) {
  const auto expand = [&](const Stage& stage) {
    const bool applies = stage.kind == Stage::Kind::scan && is_half(stage.value->dtype);
    return applies ? widened(kernel, stage, DType::f32) : std::vector<Stage>{};
  };
  return expand_stages(kernel, expand).value_or(kernel);
}

}  // namespace hone
