#pragma once

#include <cstdint>
#include <optional>

#include "compiler/ops/kernel_builder.h"

/// Linear quantisation, and tensors of single bits.
namespace hone::ops {

/// The operands after x: a scale, and optionally a zero point of the same shape. A scale has one
/// element, or one for each place along `axis`, or, with a `block` size, the shape of x with `axis`
/// counted in blocks.
struct Quantization {
  TensorType scale;
  std::optional<TensorType> zero_point;
  int64_t axis = 1;
  int64_t block = 0;
};

/// round(x / scale) + zero point, saturated to the integer type `dtype`. The division is made in
/// `precision`.
Kernel quantize(const TensorType& x, const Quantization& parameters, DType dtype, DType precision);

/// (x - zero point) * scale, as `dtype`.
Kernel dequantize(const TensorType& x, const Quantization& parameters, DType dtype);

/// The scale and `u8` zero point that fit the range of x, widened to include 0.
Kernel choose_quantization(const TensorType& x);

/// Packs 32 places along `axis` into a `u32`, the first in the highest bit. A bit is set where
/// x >= 0.
Kernel binarize_pack(const TensorType& x, size_t axis);

/// The `f32` product of the matrices of +1 and -1 that x [m, words] and w [n, words] pack.
Kernel binary_dense(const TensorType& x, const TensorType& w);

/// The lowest `bits` bit planes of x, lowest first along a new `plane_axis`. Places along `axis`
/// are packed into `word`s, the first in the highest bit.
Kernel bitpack(const TensorType& x, int64_t bits, size_t axis, size_t plane_axis, DType word);

}  // namespace hone::ops
