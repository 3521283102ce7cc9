#include "compiler/backends/gpu/lower/key_steps.h"

#include <algorithm>

#include "compiler/backends/gpu/instructions/assembler.h"
#include "compiler/backends/gpu/lower/fetch_tile.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/span.h"

namespace hone::gpu {

KeySteps::KeySteps(const Grid& grid, const Gpu& gpu, Launching& launch)
    : grid_(grid),
      tiling_(grid.attention.value()),
      attention_(*tiling_.attention),
      launch_(launch),
      builder_(launch.builder),
      all_steps_(
          builder_.simplify(steps_in(attention_.axes[attention_.keys()].extent, tiling_.keys))),
      corner_(attention_.axes.size(), 0),
      end_(all_steps_) {
  locate_block();
  if (!attention_.bounds.empty() && all_steps_ != 0) skip_hidden(gpu);
  count_ = step_number(end_ - first_);
}

/// Neighbouring blocks share their keys. Those that see the most come first, so that the launch
/// ends with short ones.
void KeySteps::locate_block() {
  std::vector<size_t> order{attention_.columns, attention_.rows};
  for (size_t axis = attention_.keys(); axis-- > 0;) {
    if (axis != attention_.columns && axis != attention_.rows) order.push_back(axis);
  }
  if (grid_.split_axis) order.push_back(*grid_.split_axis);
  const bool last_rows_see_most =
      std::ranges::any_of(attention_.bounds, [](const KeyBound& b) { return b.row_step > 0; });
  Expr rest = launch_.block;
  for (const size_t axis : order) {
    const Expr count = grid_.block_count(axis);
    const bool is_reversed = axis == attention_.rows && last_rows_see_most;
    const Expr number = builder_.bind_index(
        builder_.simplify(is_reversed ? count - 1 - rest % count : rest % count),
        {0, std::min(builder_.bounds(count).high, Gpu::most_blocks) - 1});
    rest = rest / count;
    if (axis != grid_.split_axis) {
      corner_[axis] = number * grid_.axes[axis].block_step;
      continue;
    }
    const int64_t steps = grid_.axes[axis].block_step / tiling_.keys;
    part_ = number;
    first_ = builder_.simplify(number * steps);
    end_ = step_number(minimum(first_ + steps, all_steps_));
  }
}

/// Names a value from 0 to the count of all steps, less `below`.
Expr KeySteps::step_number(const Expr& value, int64_t below) const {
  const int64_t most = std::min(builder_.bounds(all_steps_).high, Gpu::most_blocks);
  return builder_.bind_index(builder_.simplify(value), {0, std::max<int64_t>(most - below, 0)});
}

Expr KeySteps::in_this_batch(const Expr& expr) const {
  Bindings place;
  for (size_t axis = 0; axis < corner_.size(); ++axis)
    place.emplace(attention_.axes[axis].name, corner_[axis]);
  return substitute(expr, place);
}

Expr KeySteps::last_row() const {
  return minimum(corner_[attention_.rows] + tiling_.rows, attention_.axes[attention_.rows].extent) -
         1;
}

void KeySteps::skip_hidden(const Gpu& gpu) {
  const auto [begin, end] = attention_.visible_keys(corner_[attention_.rows], last_row());
  const Expr first =
      step_number(minimum(maximum(in_this_batch(begin) / tiling_.keys, first_), end_));
  const Expr last =
      step_number(minimum(maximum(steps_in(in_this_batch(end), tiling_.keys), first), end_));
  const Expr zero = float_constant(DType::f32, 0);
  const Expr zero_if_finite = builder_.new_register(zero);
  add_values(first_, first, zero_if_finite);
  add_values(last, end_, zero_if_finite);
  const Expr skips =
      builder_.bind(equal(sum_over_block(builder_.snapshot(zero_if_finite), gpu), zero));
  first_ = step_number(select(skips, first, first_));
  end_ = step_number(select(skips, last, end_));
}

/// Adds 0 times each of this thread's share of the values of some steps.
void KeySteps::add_values(const Expr& begin, const Expr& end, const Expr& zero_if_finite) {
  // Enough loads are in flight to keep the cache busy.
  constexpr int64_t values_in_flight = 64;
  const int64_t tile_values = tiling_.keys * tiling_.columns;
  const int64_t steps = std::clamp<int64_t>(values_in_flight * launch_.threads / tile_values, 1, 4);
  builder_.loop("hidden", steps_in(end - begin, steps), [&](const Expr& round) {
    std::vector<Expr> corner = corner_;
    std::vector<Fetched> values;
    for (int64_t step = 0; step < steps; ++step) {
      corner[attention_.keys()] =
          step_number(minimum(begin + round * steps + step, end - 1), 1) * tiling_.keys;
      const Box box{attention_.axes,
                    corner,
                    {attention_.keys(), attention_.columns},
                    {tiling_.keys, tiling_.columns}};
      for (Fetched& each : fetch_tile(launch_, attention_.operands[FusedAttention::value], box))
        values.push_back(std::move(each));
    }
    Expr sum = builder_.snapshot(zero_if_finite);
    for (const Fetched& each : values)
      sum = builder_.bind(fma(each.value, float_constant(DType::f32, 0), sum));
    builder_.add({Assign{zero_if_finite, sum}});
  });
}

/// Each thread reads the same slots, so the verifier knows that all get one result.
Expr KeySteps::sum_over_block(Expr value, const Gpu& gpu) {
  const int64_t together = tiling_.shuffles(gpu) ? warp_threads : 1;
  for (int64_t bit = 1; bit < together; bit *= 2)
    value = builder_.bind(value + Assembler(builder_).swap_lanes(value, bit));
  const std::string votes = grid_.nest->source.stage.name + ".votes";
  const int64_t count = launch_.threads / together;
  launch_.add_shared(votes, DType::f32, count);
  const Element own{builder_.simplify(launch_.thread / together),
                    builder_.simplify(equal(launch_.thread % together, 0))};
  write_elements(builder_, votes, DType::f32, {&own, 1}, {&value, 1});
  builder_.add({Barrier{}});
  std::vector<Element> slots;
  for (int64_t slot = 0; slot < count; ++slot) slots.push_back({slot, boolean(true)});
  Expr sum = float_constant(DType::f32, 0);
  for (const Expr& vote : read_elements(builder_, votes, DType::f32, slots))
    sum = builder_.bind(sum + vote);
  return sum;
}

std::vector<Expr> KeySteps::corner_at(const Expr& step) const {
  std::vector<Expr> corner = corner_;
  corner[attention_.keys()] = step_number(minimum(first_ + step, end_ - 1), 1) * tiling_.keys;
  return corner;
}

Expr KeySteps::needs_mask(const std::vector<Expr>& corner) const {
  const Expr& first_key = corner[attention_.keys()];
  const Expr last_key = first_key + (tiling_.keys - 1);
  Expr needs = less_equal(attention_.axes[attention_.keys()].extent, last_key);
  for (const KeyBound& bound : attention_.bounds) {
    const Expr narrowest =
        attention_.margin_at(bound, bound.row_step > 0 ? corner_[attention_.rows] : last_row(),
                             bound.key_step > 0 ? first_key : last_key);
    needs = needs | less(in_this_batch(narrowest), 0);
  }
  return needs;
}

}  // namespace hone::gpu
