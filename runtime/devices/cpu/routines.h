#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/base/tensor.h"
#include "runtime/devices/cpu/thread_pool.h"

/// The few operations that are sequential by nature, and so are not kernels.
namespace hone {

/// Sorts along `axis`, keeping ties in order, with NaN above every number. Fills `values` and the
/// `i64` `positions` that they came from, keeping as many as their extent along `axis`. Throws
/// `InputError` when that is more than there are.
void sort_along(const Tensor& input, size_t axis, bool descending, const Tensor& values,
                const Tensor& positions, ThreadPool& pool);

struct SuppressionLimits {
  int64_t boxes_per_class = 0;
  float overlap =
      0;            ///< A box whose intersection over union with a kept one is greater is dropped.
  float score = 0;  ///< A box must exceed it.
};

/// Keeps the best boxes of each class that do not overlap better ones. Takes `f32[batch, n, 4]`
/// boxes, as (y1, x1, y2, x2) or, if `centered`, (x, y, width, height), and `f32[batch, classes,
/// n]` scores. Returns `i64` rows of (batch, class, box).
Tensor suppress_overlaps(const Tensor& boxes, const Tensor& scores, const SuppressionLimits& limits,
                         bool centered);

}  // namespace hone
