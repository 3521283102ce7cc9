#pragma once

#include <cstdint>

#include "compiler/ops/window.h"

/// Pools over any number of spatial axes. A global pool is a reduction.
namespace hone::ops {

struct Pool {
  Window window;
  bool round_up = false;  ///< See `Slide::positions`.
  Layout layout;

  /// A window that exceeds its padded input by less than a stride still takes one place.
  bool takes_short_input = false;
  bool pads_short_input = false;  ///< What it then lacks counts as padding in an average.

  /// Whether that may happen along an axis that is not empty.
  bool may_be_short(const Slide& slide, const Expr& extent) const;
};

Kernel max_pool(const TensorType& x, const Pool& pool);

/// Also gives the `i64` place in the flattened input of each window's first maximum. The layout is
/// channels-first; `column_major` reverses the order of the spatial axes in that place.
Kernel max_pool_with_indices(const TensorType& x, const Pool& pool, bool column_major);

/// With `count_padding` the divisor includes the padding, but never what overhangs it.
Kernel average_pool(const TensorType& x, const Pool& pool, bool count_padding);

/// The `order`-norm of each window.
Kernel lp_pool(const TensorType& x, const Pool& pool, int64_t order);

/// A row of `count` zeros, with each element of x at the place that `positions` gives it.
Kernel max_unpool(const TensorType& x, const TensorType& positions, const Expr& count);

}  // namespace hone::ops
