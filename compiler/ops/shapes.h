#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/kernel/kernel.h"

/// The rules for shapes that operators share. Where an axis or a bound is an `Expr`, it may be
/// symbolic, or a value that is only known at run time (see `Emitter::elements`).
namespace hone::ops {

/// "[batch, 768]".
std::string describe(const Shape& shape);

/// Whether `expr` depends on the elements of a tensor.
bool reads_tensor(const Expr& expr);

void require_rank(std::string_view what, const TensorType& type, size_t rank);
void require_rank_at_least(std::string_view what, const TensorType& type, size_t rank);
void require_float(std::string_view what, const TensorType& type);

/// Axes count from the end when negative. A list may not repeat one.
size_t normalize_axis(int64_t axis, size_t rank);
std::vector<size_t> normalize_axes(const std::vector<int64_t>& axes, size_t rank);

/// `first`, `first` + 1, and so on up to `rank` - 1.
std::vector<size_t> axes_from(size_t first, size_t rank);

/// For each dimension, whether `axes` lists it.
std::vector<Expr> axis_flags(const std::vector<Expr>& axes, size_t rank);

/// For each dimension, the one of `values` that stands beside it in `axes`, or else its `defaults`.
std::vector<Expr> spread(const std::vector<Expr>& values, const std::vector<Expr>& axes,
                         std::vector<Expr> defaults);

/// The extent of two that must be equal. It throws only if both are numbers.
Expr common_extent(std::string_view what, const Expr& a, const Expr& b);

/// `type` with the shape that it must have.
TensorType expect_shape(std::string_view what, const TensorType& type, const Shape& shape);

/// NumPy's rule.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Checks that `shape` broadcasts to `to`, and respells the extents that can only do so by being
/// equal, such as `min(n, 512)` beside `n`.
Shape fit_for_broadcast(Shape shape, const Shape& to);

/// Fills in the one extent that is -1, and checks the element count. With `zero_copies`, an extent
/// of 0 stands for the old one in that place.
Shape reshaped(const Shape& old, Shape wanted, bool zero_copies = false);

Shape squeezed(const Shape& shape, const std::vector<Expr>& axes);
Shape squeezed(const Shape& shape);  ///< Drops every extent of 1.

/// `axes` are places in the result.
Shape unsqueezed(const Shape& shape, const std::vector<Expr>& axes);

/// `count` places along an axis.
struct Stride {
  Expr begin;
  Expr step;
  Expr count;
};

/// The places that Python's `begin:end:step` picks from `extent`.
Stride slice_of(const Expr& extent, const Expr& begin, const Expr& end, const Expr& step);

}  // namespace hone::ops
