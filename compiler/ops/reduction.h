#pragma once

#include <cstdint>

#include "compiler/kernel/tuple.h"
#include "compiler/ops/rows.h"

namespace hone::ops {

enum class Reduction : uint8_t {
  sum,
  prod,
  min,
  max,
  mean,
  l1,
  l2,
  sum_square,
  log_sum,
  log_sum_exp,
  variance,  ///< The mean square about the mean.
};

Kernel reduce(Reduction reduction, const TensorType& x, const Rows& rows);

/// The `i64` row-major place in each row of its best element.
Kernel arg_reduce(const Ranking& ranking, const TensorType& x, const Rows& rows);

/// Sums over what broadcasting `shape` to `x` would repeat.
Kernel collapse_sum(const TensorType& x, const Shape& shape);

struct ScanOptions {
  Combiner combiner = Combiner::sum;
  bool exclusive = false;  ///< Leaves each element out of its own result.
  bool reverse = false;
};

Kernel cumulative(const TensorType& x, const Expr& axis, const ScanOptions& options);

}  // namespace hone::ops
