#include "compiler/backends/gpu/lower/softmax_rows.h"

#include <numbers>
#include <utility>

#include "compiler/backends/gpu/lower/lower_grid.h"
#include "compiler/kernel/vector_expr.h"

namespace hone::gpu {
namespace {

Expr number(double value) { return float_constant(DType::f32, value); }

/// Calls `visitor` with the number of each register's row, and the register.
template <typename Visitor>
void for_each_register(const std::vector<Patch>& patches, const Visitor& visitor) {
  for (const Patch& patch : patches) {
    for (size_t i = 0; i < patch.registers.size(); ++i)
      visitor(i / patch.columns.indices.size(), patch.registers[i]);
  }
}

}  // namespace

SoftmaxRows::SoftmaxRows(const Grid& grid, const Gpu& gpu, Launching& launch, const KeySteps& steps,
                         std::vector<Patch> results)
    : grid_(grid),
      tiling_(grid.attention.value()),
      attention_(*tiling_.attention),
      gpu_(gpu),
      launch_(launch),
      builder_(launch.builder),
      math_(builder_),
      assembler_(builder_),
      steps_(steps),
      exchange_(grid.nest->source.stage.name + ".exchange"),
      results_(std::move(results)) {
  for (int64_t row = 0; row < tiling_.thread_rows(); ++row) {
    peaks_.push_back(builder_.new_register(min_value(DType::f32)));
    totals_.push_back(builder_.new_register(number(0)));
  }
  if (!tiling_.shuffles(gpu))
    launch.add_shared(exchange_, DType::f32, tiling_.rows * tiling_.lanes);
}

/// The patch's own axes come last.
std::vector<Positions> SoftmaxRows::positions_of(const Patch& patch) const {
  std::vector<Positions> all;
  for (size_t axis = 0; axis < attention_.keys(); ++axis) {
    if (axis != attention_.rows && axis != attention_.columns)
      all.push_back({attention_.axes[axis].name, {steps_.corner()[axis]}, {boolean(true)}});
  }
  all.push_back(patch.rows);
  all.push_back(patch.columns);
  return all;
}

std::vector<Expr> SoftmaxRows::snapshots(std::vector<Expr> registers) {
  for (Expr& each : registers) each = builder_.snapshot(each);
  return registers;
}

void SoftmaxRows::apply_logit(const Patch& scores) {
  const std::vector<Expr> logits =
      Evaluator(launch_, positions_of(scores), snapshots(scores.registers))
          .values(attention_.logit);
  for (size_t i = 0; i < logits.size(); ++i) builder_.add({Assign{scores.registers[i], logits[i]}});
}

void SoftmaxRows::apply_mask(const Patch& scores) {
  Expr is_seen = boolean(true);
  for (const KeyBound& bound : attention_.bounds) is_seen = is_seen & less_equal(0, bound.margin);
  const std::vector<Positions> positions = positions_of(scores);
  Evaluator evaluator(launch_, positions);
  const std::vector<Expr> seen = evaluator.values(is_seen);
  const std::vector<Expr> exist = evaluator.exist(positions.size() - 1);
  for (size_t i = 0; i < seen.size(); ++i) {
    const Expr& score = scores.registers[i];
    builder_.add({Assign{score, select(builder_.bind(builder_.simplify(seen[i] & exist[i])), score,
                                       identity_of(Combiner::max, DType::f32))}});
  }
}

/// A maximum passes over a NaN in `b`. That score's weight is still NaN.
Expr SoftmaxRows::combine(Combiner combiner, const Expr& a, const Expr& b) {
  if (combiner == Combiner::sum) return builder_.bind(a + b);
  return gpu_.api == "cuda" ? assembler_.larger(a, b) : builder_.bind(select(less(a, b), b, a));
}

std::vector<Expr> SoftmaxRows::combine_across_lanes(Combiner combiner, std::vector<Expr> values) {
  if (tiling_.shuffles(gpu_)) {
    for (int64_t bit = 1; bit < tiling_.lanes; bit *= 2) {
      for (Expr& value : values)
        value = combine(combiner, value, assembler_.swap_lanes(value, bit));
    }
    return values;
  }
  const Expr lane = launch_.thread % tiling_.lanes;
  const auto slot = [&](size_t row, const Expr& of_lane) {
    const Expr first = launch_.thread / tiling_.lanes * tiling_.lanes;
    return Element{builder_.simplify(static_cast<int64_t>(row) * launch_.threads + first + of_lane),
                   boolean(true)};
  };
  std::vector<Element> own;
  for (size_t row = 0; row < values.size(); ++row) own.push_back(slot(row, lane));
  write_elements(builder_, exchange_, DType::f32, own, values);
  builder_.add({Barrier{}});
  for (size_t row = 0; row < values.size(); ++row) {
    std::vector<Element> slots;
    for (int64_t other = 0; other < tiling_.lanes; ++other) slots.push_back(slot(row, other));
    const std::vector<Expr> all = read_elements(builder_, exchange_, DType::f32, slots);
    values[row] = all[0];
    for (const Expr& next : std::span(all).subspan(1))
      values[row] = combine(combiner, values[row], next);
  }
  return values;
}

/// It subtracts before it scales. One multiply-add would be shorter, but would overflow on a row
/// that a mask has filled with a huge number.
Expr SoftmaxRows::weight_of(const Expr& logit, const Expr& peak) {
  const Expr gap = builder_.bind(logit - peak);
  if (attention_.row != nullptr)
    return assembler_.power_of_two(
        builder_.bind(gap * number(attention_.scale * std::numbers::log2e)));
  return math_.apply(Op::exp, builder_.bind(gap * number(attention_.scale)));
}

Expr SoftmaxRows::as_factor(const Expr& weight) {
  const bool drops_nan = attention_.zero_rows == RunningSoftmax::ZeroRows::undefined;
  return drops_nan ? combine(Combiner::max, number(0), weight) : weight;
}

void SoftmaxRows::weigh(const std::vector<Patch>& scores, const std::vector<Expr>& corner) {
  for (const Patch& patch : scores) apply_logit(patch);
  builder_.branch(steps_.needs_mask(corner), [&] {
    for (const Patch& patch : scores) apply_mask(patch);
  });
  const std::vector<Expr> earlier = snapshots(peaks_);
  std::vector<Expr> peaks = earlier;
  for_each_register(scores, [&](size_t row, const Expr& score) {
    peaks[row] = combine(Combiner::max, peaks[row], builder_.snapshot(score));
  });
  peaks = combine_across_lanes(Combiner::max, std::move(peaks));
  std::vector<Expr> totals = snapshots(totals_);
  std::vector<Expr> shrinks;
  for (size_t row = 0; row < peaks.size(); ++row) {
    const Expr shrink = weight_of(earlier[row], peaks[row]);
    totals[row] = builder_.bind(totals[row] * shrink);
    shrinks.push_back(as_factor(shrink));
  }
  for_each_register(results_, [&](size_t row, const Expr& result) {
    builder_.add({Assign{result, result * shrinks[row]}});
  });
  for_each_register(scores, [&](size_t row, const Expr& score) {
    const Expr weight = weight_of(builder_.snapshot(score), peaks[row]);
    totals[row] = builder_.bind(totals[row] + weight);
    builder_.add({Assign{score, as_factor(weight)}});
  });
  for (size_t row = 0; row < peaks.size(); ++row) {
    builder_.add({Assign{peaks_[row], peaks[row]}});
    builder_.add({Assign{totals_[row], totals[row]}});
  }
}

void SoftmaxRows::store(const std::string& parts) {
  std::vector<Expr> peaks = snapshots(peaks_);
  for (Expr& peak : peaks) peak = builder_.bind(peak * number(attention_.scale));
  const std::vector<Expr> totals = combine_across_lanes(Combiner::sum, snapshots(totals_));
  for (const Patch& patch : results_) {
    std::vector<Expr> accumulated;
    for (const std::vector<Expr>* of_rows : {&std::as_const(peaks), &totals}) {
      for (const Expr& each : *of_rows)
        accumulated.insert(accumulated.end(), patch.columns.indices.size(), each);
    }
    for (const Expr& result : snapshots(patch.registers)) accumulated.push_back(result);
    store_results(grid_, launch_, positions_of(patch), accumulated, parts, steps_.part());
  }
}

}  // namespace hone::gpu
