#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/ops/kernel_builder.h"
#include "compiler/ops/shapes.h"

/// Operators that copy elements to other places, whatever their values.
namespace hone::ops {

Kernel broadcast_to(const TensorType& x, const Shape& shape);

/// Axis d of the result is axis `order[d]` of x.
Kernel permute(const TensorType& x, const std::vector<size_t>& order);

Kernel concat(const std::vector<TensorType>& parts, size_t axis);

/// Takes one `Stride` for each axis.
Kernel slice(const TensorType& x, const std::vector<Stride>& strides);

/// `count` places from `begin` along one axis, which the caller keeps in range.
Kernel narrow(const TensorType& x, size_t axis, const Expr& begin, const Expr& count);

Kernel flip(const TensorType& x, size_t axis);

/// Repeats each element along `axis`.
Kernel repeat(const TensorType& x, const Expr& times, size_t axis);

/// Repeats the whole. The shorter of the shape and `times` is extended with leading ones.
Kernel tile(const TensorType& x, std::vector<Expr> times);

/// Puts `stride` - 1 zeros between neighbours.
Kernel dilate(const TensorType& x, const std::vector<int64_t>& strides);

enum class Border : uint8_t {
  constant,
  edge,     ///< Repeats the outermost element.
  reflect,  ///< Mirrors about the outermost element.
  wrap,
};

/// Negative padding crops. Only a `constant` border uses `fill`.
Kernel pad(const TensorType& x, const Index& before, const Index& after, Border border,
           const Expr& fill);

/// Rearranges by an index map such as "n,c,h,w -> n,c//3,h,w,c%3". Each axis appears on the right
/// either whole or as such a pair; `fill` completes the last block.
Kernel layout_transform(const TensorType& x, std::string_view index_map, const Expr& fill);

/// Reverses the first `lengths[b]` places along `time_axis`, for each b along `batch_axis`.
Kernel reverse_sequences(const TensorType& x, const TensorType& lengths, size_t batch_axis,
                         size_t time_axis);

}  // namespace hone::ops
