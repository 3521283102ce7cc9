#pragma once

#include <cstdint>
#include <optional>

#include "compiler/ops/kernel_builder.h"

/// Operators that take places from a tensor. An index counts from the end when it is negative, and
/// one that is out of range fails the call.
namespace hone::ops {

/// NumPy's `take`: the axes of `indices` stand in for `axis`.
Kernel take(const TensorType& x, const TensorType& indices, size_t axis);

/// y[i] = x[i with indices[i] along `axis`].
Kernel gather_elements(const TensorType& x, const TensorType& indices, size_t axis);

/// The last axis of `indices` holds coordinates along the axes of x that follow the batch axes.
Kernel gather_nd(const TensorType& x, const TensorType& indices, size_t batch_axes);

/// The inverses of the last two: x, with `updates` combined into it in order.
Kernel scatter_elements(const TensorType& x, const TensorType& indices, const TensorType& updates,
                        size_t axis, Combiner combiner);
Kernel scatter_nd(const TensorType& x, const TensorType& indices, const TensorType& updates,
                  Combiner combiner);

/// Inserts an axis of `depth` that is `on` at each index and `off` elsewhere. Here an index out of
/// range is no error, and gives a row of `off`.
Kernel one_hot(const TensorType& indices, const Expr& depth, size_t axis, const Expr& off,
               const Expr& on);

/// The `i64` number of elements that are not zero.
Kernel count_nonzero(const TensorType& x);

/// Their row-major places, as `i64[count]`.
Kernel nonzero_positions(const TensorType& x, const Expr& count);

/// Row-major places in `shape` as coordinates, `i64[rank, count]`.
Kernel coordinates_of(const TensorType& positions, const Shape& shape);

/// Takes log-probabilities [n, classes, ...], targets [n, ...] and optionally the classes' weights.
/// Gives each target's weighted loss and its weight, both 0 where the target is `ignored`.
Kernel negative_log_likelihood(const TensorType& x, const TensorType& targets,
                               const std::optional<TensorType>& weights,
                               std::optional<int64_t> ignored);

}  // namespace hone::ops
