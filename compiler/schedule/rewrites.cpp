#include "compiler/schedule/rewrites.h"

#include <algorithm>
#include <functional>
#include <map>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/simplify.h"
#include "compiler/schedule/nest.h"
#include "compiler/schedule/schedule.h"

namespace hone {
namespace {

/// Replaces each stage that `expand` gives stages for with those stages.
std::optional<Kernel> expand_stages(const Kernel& kernel,
                                    const std::function<std::vector<Stage>(const Stage&)>& expand) {
  Kernel result = kernel;
  result.stages.clear();
  for (const Stage& stage : kernel.stages) {
    std::vector<Stage> stages = expand(stage);
    if (stages.empty()) stages = {stage};
    result.stages.insert(result.stages.end(), stages.begin(), stages.end());
  }
  if (result == kernel) return std::nullopt;
  return result;
}

/// `stage` computed in the type `wide`, then a map that narrows it.
std::vector<Stage> widened(const Kernel& kernel, const Stage& stage, DType wide) {
  Stage inner = stage;
  inner.name = fresh_name(kernel, stage.name + "_wide");
  inner.value = cast(wide, stage.value);
  const Expr result = load(inner.name, wide, variables_for(stage.axes));
  return {inner, {stage.name, stage.axes, cast(stage.value->dtype, result)}};
}

/// A scan continues from the element that it last stored, so that must have full precision.
Kernel widen_half_scans(const Kernel& kernel) {
  const auto expand = [&](const Stage& stage) {
    const bool applies = stage.kind == Stage::Kind::scan && is_half(stage.value->dtype);
    return applies ? widened(kernel, stage, DType::f32) : std::vector<Stage>{};
  };
  return expand_stages(kernel, expand).value_or(kernel);
}

/// The product of the extents that are not symbolic.
double known_points(const std::vector<Axis>& axes) {
  double points = 1;
  for (const Axis& axis : axes) points *= static_cast<double>(axis.extent.as_integer().value_or(1));
  return points;
}

bool has_known_extents(const Stage& stage) {
  const auto is_known = [](const Axis& axis) { return axis.extent.as_integer().has_value(); };
  return std::ranges::all_of(stage.axes, is_known) &&
         std::ranges::all_of(stage.inner_axes, is_known);
}

std::vector<Stage> split_reduction(const Kernel& kernel, const Stage& stage) {
  constexpr int64_t parts = 16;
  constexpr double few_results = 64;
  constexpr int64_t long_reduction = 16384;
  const DType dtype = stage.value->dtype;
  if (stage.kind != Stage::Kind::reduce || stage.inner_axes.empty() || is_half(dtype) ||
      known_points(stage.axes) >= few_results) {
    return {};
  }
  // Of symbolic extents, the later is the likelier to be long.
  std::vector<int64_t> lengths;
  for (const Axis& axis : stage.inner_axes)
    lengths.push_back(axis.extent.as_integer().value_or(long_reduction + std::ssize(lengths)));
  const size_t cut = std::ranges::max_element(lengths) - lengths.begin();
  const Expr extent = stage.inner_axes[cut].extent;
  const bool is_known = extent.as_integer().has_value();
  if (is_known && known_points(stage.inner_axes) < long_reduction) return {};
  const Expr length = simplify((extent + (parts - 1)) / parts);
  const Axis part{fresh_name(kernel, "part"),
                  is_known ? ceil_div(extent->integer, length->integer) : parts};

  Stage partial = stage;
  partial.name = fresh_name(kernel, stage.name + "_parts");
  partial.axes.insert(partial.axes.begin(), part);
  Axis& inner = partial.inner_axes[cut];
  inner.extent = length;
  const Expr place = variable(part.name) * length + variable(inner.name);
  std::vector<Axis> axes = partial.axes;
  axes.insert(axes.end(), partial.inner_axes.begin(), partial.inner_axes.end());
  const Expr term =
      at_overshooting(kernel, stage.value, stage.inner_axes, {{inner.name, place}}, axes);
  partial.value = select(less(place, extent), term, identity_of(stage.combiner, dtype));
  Stage total = stage;
  total.inner_axes = {part};
  total.value = load(partial.name, dtype, variables_for(partial.axes));
  return {partial, total};
}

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

struct Rewrite {
  using Function = std::function<std::optional<Kernel>(const Kernel&)>;

  Function apply;
  Function guard;  ///< Empty for one that only reorders.
};

Rewrite winograd(int tile) {
  return {[=](const Kernel& kernel) { return apply_winograd(kernel, tile); },
          [=](const Kernel& kernel) { return winograd_guard(kernel, tile); }};
}

const Rewrite& rewrite_named(const std::string& name) {
  static const std::map<std::string, Rewrite> rewrites{{"factor_sums", {factor_sums}},
                                                       {"merge_axes", {merge_axes}},
                                                       {"split_reductions", {split_reductions}},
                                                       {"widen_sums", {widen_sums}},
                                                       {"winograd_2", winograd(2)},
                                                       {"winograd_4", winograd(4)}};
  const auto found = rewrites.find(name);
  if (found == rewrites.end()) throw IllegalSchedule("there is no rewrite `{}`", name);
  return found->second;
}

bool has_guard(const std::string& name) { return rewrite_named(name).guard != nullptr; }

Kernel matched(const std::optional<Kernel>& result, const std::string& name) {
  if (!result) throw IllegalSchedule("the rewrite `{}` does not match this kernel", name);
  return remove_unused_stages(simplify(*result));
}

}  // namespace

Kernel apply_rewrites(const Kernel& kernel, const std::vector<std::string>& names) {
  Kernel result = widen_half_scans(remove_unused_stages(simplify(kernel)));
  for (const std::string& name : names) result = matched(rewrite_named(name).apply(result), name);
  if (std::ranges::count_if(names, has_guard) > 1)
    throw IllegalSchedule("only one of a schedule's rewrites may need a guard");
  return result;
}

std::optional<Kernel> guard_of(const Kernel& kernel, const std::vector<std::string>& names) {
  const auto name = std::ranges::find_if(names, has_guard);
  if (name == names.end()) return std::nullopt;
  return matched(rewrite_named(*name).guard(apply_rewrites(kernel, {names.begin(), name})), *name);
}

std::optional<Kernel> split_reductions(const Kernel& kernel) {
  const auto split_if = [&](bool is_known) {
    return expand_stages(kernel, [&](const Stage& stage) {
      return has_known_extents(stage) == is_known ? split_reduction(kernel, stage)
                                                  : std::vector<Stage>{};
    });
  };
  const std::optional<Kernel> surely_long = split_if(true);
  return surely_long ? surely_long : split_if(false);
}

std::optional<Kernel> factor_sums(const Kernel& kernel) {
  return expand_stages(kernel, [&](const Stage& stage) { return factor_sum(kernel, stage); });
}

std::optional<Kernel> widen_sums(const Kernel& kernel) {
  return expand_stages(kernel, [&](const Stage& stage) {
    const bool applies = stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::sum &&
                         stage.value->dtype == DType::f32;
    return applies ? widened(kernel, stage, DType::f64) : std::vector<Stage>{};
  });
}

std::string fresh_name(const Kernel& kernel, std::string wanted) {
  std::vector<std::string> taken = sizes_of(kernel);
  for (const Input& input : kernel.inputs) taken.push_back(input.name);
  for (const Stage& stage : kernel.stages) {
    taken.push_back(stage.name);
    for (const Axis& axis : stage.axes) taken.push_back(axis.name);
    for (const Axis& axis : stage.inner_axes) taken.push_back(axis.name);
  }
  while (std::ranges::find(taken, wanted) != taken.end()) wanted += '_';
  return wanted;
}

Expr value_at(const Stage& map, const std::vector<Expr>& indices) {
  Bindings place;
  for (size_t d = 0; d < map.axes.size(); ++d) place.emplace(map.axes[d].name, indices[d]);
  return substitute(map.value, place);
}

}  // namespace hone
