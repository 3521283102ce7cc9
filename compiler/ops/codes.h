#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ops/encoded.h"

/// Tensors of any rank that are stored as small integers, with a scale for each block.
namespace hone::ops {

/// Integers in row-major order, with no gaps between rows. A byte's first is in its lowest bits.
struct Codes {
  Value bytes;  ///< `u8` or `i8`, of any shape.
  std::vector<int64_t> shape;
  int64_t bits = 8;  ///< 2, 4 or 8.
  bool is_signed = false;
};

/// An element is `(code - zero point) * scale`, with those of its block.
struct EncodedTensor {
  Codes codes;
  std::vector<int64_t> block;  ///< Its extent along each axis. The last blocks may be cut short.
  Value scales;                ///< Floats, one for each block, in any shape.
  std::optional<Codes> zero_points;  ///< Of the shape `block_counts`, or with longer rows.
  int64_t zero_point = 0;            ///< Of every block, if there are no `zero_points`.

  std::vector<int64_t> block_counts() const;
};

Value decode(Emitter& graph, const EncodedTensor& tensor, DType dtype);

/// `take` of the decoded tensor, which decodes only what it takes. An index that is out of range
/// fails the call, or else gives zeros.
Value take_decoded(Emitter& graph, const EncodedTensor& tensor, const Value& indices, size_t axis,
                   DType dtype, bool gives_zeros);

/// New constants that hold the same matrix for a product that sums along `depth_axis`. Null unless
/// all of `tensor` is constant, and its blocks along that axis are whole or multiples of 16.
std::optional<EncodedMatrix> as_encoded_matrix(Emitter& graph, const EncodedTensor& tensor,
                                               size_t depth_axis);

}  // namespace hone::ops
