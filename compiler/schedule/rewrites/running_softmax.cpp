#include "compiler/schedule/rewrites/running_softmax.h"

#include "compiler/kernel/tuple.h"
#include "compiler/schedule/edit_kernel.h"
#include "compiler/schedule/nest.h"

namespace hone {
namespace {

using ZeroRows = RunningSoftmax::ZeroRows;

Expr number(double value) { return float_constant(DType::f32, value); }
bool is_number(const Expr& expr, double value) {
  return expr->op == Op::constant && expr->real == value;
}
bool fits_f32(DType dtype) { return dtype == DType::f32 || is_half(dtype); }

/// A row of zero weights still multiplies its values, so one that is not finite still gives NaN.
/// Only `total` then records that a weight was NaN.
Expr as_factor(const Expr& weight, ZeroRows zero_rows) {
  if (zero_rows != ZeroRows::undefined) return weight;
  return select(not_equal(weight, weight), number(0), weight);
}

TupleCombiner combiner_for(ZeroRows zero_rows) {
  // The peak stays finite, so that a score of -inf has a weight of 0 even before any other.
  Accumulator peak{"peak", min_value(DType::f32)};
  Accumulator total{"total", number(0)};
  Accumulator weighted{"weighted", number(0)};
  peak.merged = maximum(in_first(peak), in_second(peak));
  const Expr first = unary(Op::exp, in_first(peak) - peak.merged);
  const Expr second = unary(Op::exp, in_second(peak) - peak.merged);
  total.merged = in_first(total) * first + in_second(total) * second;
  weighted.merged = in_first(weighted) * as_factor(first, zero_rows) +
                    in_second(weighted) * as_factor(second, zero_rows);
  Expr scale = number(1) / finished(total);
  if (zero_rows == ZeroRows::hidden)
    scale = select(equal(finished(total), number(0)), number(0), scale);
  if (zero_rows == ZeroRows::undefined)
    scale = select(less(number(0), finished(total)), scale, number(0));
  return {{peak, total, weighted}, finished(weighted) * scale};
}

/// One term's weight is 0, 1 or NaN. Rounding it loses nothing, and records the `weight_type`.
Tuple terms_for(const RunningSoftmax& softmax) {
  const Expr peak = maximum(softmax.score, min_value(DType::f32));
  const Expr weight = unary(Op::exp, softmax.score - peak);
  const Expr rounded = cast(softmax.weight_type, as_factor(weight, softmax.zero_rows));
  return {peak, weight, cast(DType::f32, rounded) * softmax.value};
}

/// Follows a factor of one sum back through the stages of a softmax along its reduced axis.
class Matcher {
 public:
  Matcher(const Kernel& kernel, const Stage& sum)
      : kernel_(kernel), key_(sum.inner_axes[0]), ranges_(ranges_of(Nest{sum}.axes())) {}

  std::optional<RunningSoftmax> match(const Expr& factor, const Expr& value) {
    found_ = {.value = cast(DType::f32, value)};
    Expr weight = unrounded(factor, &found_.weight_type);
    const bool drops_nan = turns_nan_to_zero(weight);
    if (drops_nan) weight = unrounded(weight[2], &found_.weight_type);
    if (!matches_weight(weight)) return std::nullopt;
    if (drops_nan) found_.zero_rows = ZeroRows::undefined;
    return found_;
  }

 private:
  /// `expr` past the maps that it loads, and the conversions that lose nothing.
  Expr opened(const Expr& expr) const {
    if (expr->op == Op::cast && expr->dtype == DType::f32 && is_half(expr[0]->dtype))
      return opened(expr[0]);
    const Stage* map = expr->op == Op::load ? kernel_.find_stage(expr->name) : nullptr;
    if (map == nullptr || map->kind != Stage::Kind::map) return expr;
    return opened(simplify(value_at(*map, expr->args), ranges_));
  }

  /// Also past roundings to 16 bits. It leaves the type of any such value in `narrowest`.
  Expr unrounded(const Expr& expr, DType* narrowest = nullptr) const {
    Expr inner = opened(expr);
    if (!is_half(inner->dtype)) return inner;
    if (narrowest != nullptr && *narrowest == DType::f32) *narrowest = inner->dtype;
    return inner->op == Op::cast && fits_f32(inner[0]->dtype) ? unrounded(inner[0], narrowest)
                                                              : inner;
  }

  bool turns_nan_to_zero(const Expr& weight) const {
    if (weight->op != Op::select || !is_number(unrounded(weight[1]), 0)) return false;
    const Expr test = opened(weight[0]);
    return test->op == Op::not_equal && test[0] == test[1] &&
           unrounded(test[0]) == unrounded(weight[2]);
  }

  /// The term at this key, if `expr` loads a reduction over all the keys.
  std::optional<Expr> term_of(const Expr& expr, Combiner combiner) const {
    const Stage* stage = expr->op == Op::load ? kernel_.find_stage(expr->name) : nullptr;
    if (stage == nullptr || stage->kind != Stage::Kind::reduce || stage->combiner != combiner ||
        stage->inner_axes.size() != 1 || stage->inner_axes[0].extent != key_.extent ||
        variables_of(expr).contains(key_.name))
      return std::nullopt;
    Bindings place{{stage->inner_axes[0].name, variable(key_.name)}};
    for (size_t d = 0; d < stage->axes.size(); ++d) place.emplace(stage->axes[d].name, expr[d]);
    return simplify(substitute(stage->value, place), ranges_);
  }

  bool matches_weight(const Expr& weight) {
    if (weight->op == Op::div) return matches_quotient(unrounded(weight[0]), unrounded(weight[1]));
    if (weight->op != Op::mul) return false;
    for (const size_t side : {0, 1}) {
      const Expr scale = unrounded(weight[1 - side]);
      if (scale->op == Op::div && is_number(scale[0], 1) &&
          matches_quotient(unrounded(weight[side]), unrounded(scale[1])))
        return true;
    }
    return false;
  }

  /// A softmax spares a hidden row its NaN by raising both its peak and its total.
  bool matches_quotient(const Expr& power, const Expr& divisor) {
    const bool raises_total = divisor->op == Op::max && is_number(divisor[1], 1);
    const std::optional<Expr> summed =
        term_of(raises_total ? unrounded(divisor[0]) : divisor, Combiner::sum);
    if (power->op != Op::exp || !fits_f32(power->dtype) || !summed || unrounded(*summed) != power)
      return false;
    const Expr gap = unrounded(power[0]);
    if (gap->op != Op::sub || !fits_f32(gap->dtype)) return false;
    const std::optional<Expr> compared = term_of(opened(gap[1]), Combiner::max);
    if (!compared) return false;
    const Expr score = opened(gap[0]);
    const Expr peak = opened(*compared);
    const bool raises_peak = peak->op == Op::max && peak[1] == min_value(peak->dtype) &&
                             peak != score && opened(peak[0]) == score;
    if (!raises_peak && peak != score) return false;
    found_.score = cast(DType::f32, gap[0]);
    found_.zero_rows = raises_peak && raises_total ? ZeroRows::hidden : ZeroRows::none;
    return true;
  }

  const Kernel& kernel_;
  Axis key_;
  Ranges ranges_;
  RunningSoftmax found_;
};

std::vector<Stage> run_softmax(const Kernel& kernel, const Stage& stage) {
  if (stage.kind != Stage::Kind::reduce || stage.combiner != Combiner::sum ||
      stage.value->op != Op::mul || !fits_f32(stage.value->dtype) || stage.inner_axes.size() != 1)
    return {};
  Matcher matcher(kernel, stage);
  for (const size_t side : {0, 1}) {
    const std::optional<RunningSoftmax> softmax =
        matcher.match(stage.value[side], stage.value[1 - side]);
    if (!softmax) continue;
    Stage running = with_tuple(stage, combiner_for(softmax->zero_rows), terms_for(*softmax));
    const std::string name = fresh_name(kernel, stage.name + "_running");
    const Expr accumulated = load(name, DType::f32, variables_for(stage.axes));
    // The sum over no keys is 0, whatever their total.
    const Expr has_keys = less(0, stage.inner_axes[0].extent);
    const Expr result =
        cast(stage.value->dtype, simplify(select(has_keys, accumulated, number(0))));
    if (result == accumulated) return {running};
    running.name = name;
    return {running, {stage.name, stage.axes, result}};
  }
  return {};
}

}  // namespace

std::optional<Kernel> running_softmax(const Kernel& kernel) {
  return expand_stages(kernel, [&](const Stage& stage) { return run_softmax(kernel, stage); });
}

std::optional<RunningSoftmax> as_running_softmax(const Stage& stage) {
  const Tuple terms = terms_of(stage.value);
  if (terms.size() != 3 || terms[0]->op != Op::max || terms[0]->dtype != DType::f32 ||
      terms[2]->op != Op::mul || terms[2]->dtype != DType::f32)
    return std::nullopt;
  const Expr& weight = terms[2][0];
  for (const ZeroRows zero_rows : {ZeroRows::none, ZeroRows::hidden, ZeroRows::undefined}) {
    const RunningSoftmax softmax{terms[0][0], terms[2][1],
                                 (weight->op == Op::cast ? weight[0] : weight)->dtype, zero_rows};
    if (stage.tuple == combiner_for(zero_rows) && terms == terms_for(softmax)) return softmax;
  }
  return std::nullopt;
}

}  // namespace hone
