#pragma once

#include <vector>

#include "compiler/backends/gpu/lower/evaluator.h"
#include "compiler/backends/gpu/space/grid.h"

namespace hone::gpu {

/// Where a block of attention lies, and the steps along the keys that it takes.
class KeySteps {
 public:
  /// Leaves out the steps whose keys are all outside the bounds. A weight of 0 times an infinity is
  /// NaN, so it emits a check of their values, and leaves out nothing unless they are all finite.
  KeySteps(const Grid& grid, const Gpu& gpu, Launching& launch);

  const Expr& part() const { return part_; }
  const Expr& count() const { return count_; }

  /// The block's first position along each axis of the `FusedAttention`, in its step of this
  /// number. Past its last step, that is repeated. The block must have one.
  std::vector<Expr> corner_at(const Expr& step) const;
  /// The same, with the keys at 0.
  const std::vector<Expr>& corner() const { return corner_; }

  /// Whether a key of the tile at `corner` is past the end, or outside the bounds for some row.
  Expr needs_mask(const std::vector<Expr>& corner) const;

 private:
  void locate_block();
  void skip_hidden(const Gpu& gpu);
  void add_values(const Expr& begin, const Expr& end, const Expr& zero_if_finite);
  Expr sum_over_block(Expr value, const Gpu& gpu);
  Expr step_number(const Expr& value, int64_t below = 0) const;
  Expr in_this_batch(const Expr& expr) const;
  Expr last_row() const;

  const Grid& grid_;
  const AttentionTiling& tiling_;
  const FusedAttention& attention_;
  Launching& launch_;
  LoopBuilder& builder_;
  Expr all_steps_;  ///< Along the whole axis.
  std::vector<Expr> corner_;
  Expr part_;
  Expr first_;
  Expr end_;
  Expr count_;
};

}  // namespace hone::gpu
