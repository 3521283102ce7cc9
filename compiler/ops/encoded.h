#pragma once

#include <cstdint>
#include <optional>

#include "compiler/ops/emitter.h"
#include "compiler/ops/kernel_builder.h"

/// Matrices of small unsigned codes, with a scale and a zero point for each block of a row.
namespace hone::ops {

/// Element [j, k] is `(code - zero point) * scale`, with those of block `k / block` of row `j`.
struct EncodedMatrix {
  /// `u8[rows, blocks, block * bits / 8]`. A byte's first code is in its lowest bits.
  Value codes;
  Value scales;  ///< Floats, of `[rows, blocks]`.
  /// Of `[rows, blocks]`, and any type. Without it, each is the middle code.
  std::optional<Value> zero_points;
  int64_t bits = 4;    ///< 2, 4 or 8.
  int64_t block = 32;  ///< A power of two, from 16.
};

/// The scales in the given shape, as 16-bit floats if they are constants that lose nothing by it.
/// Scales that were 16 bits in the trained model need not take more of the memory's time.
Value narrowest(Emitter& graph, const Value& scales, const Shape& shape);

/// `count` codes of `bits` bits from each row of `u8[rows, bytes]`, as `u8[rows, count]`.
Value unpack_codes(Emitter& graph, const Value& packed, int64_t bits, const Expr& count);

/// `EncodedMatrix::codes` in the order in which products read them: each block is cut into runs,
/// and each run is a few words. The result is `u32[rows, blocks, runs in a block, words]`.
Value arrange_codes(Emitter& graph, const Value& codes, int64_t bits);

/// Code `k` of a row of those, as a `u32`.
Expr arranged_code(const Operand& words, const Expr& row, const Expr& k, int64_t bits);

/// x [..., depth] times the transposed matrix, as floats of x's type. The last block may reach past
/// `depth`. The matrix stays encoded, and each register tile decodes what it needs.
///
/// If `quantizes_x`, each run of up to 32 elements of x is rounded to bytes, on a scale on which
/// its largest is 127. The products are then those of integers, unless the zero points are floats.
Value encoded_matmul(Emitter& graph, const Value& x, const EncodedMatrix& matrix, bool quantizes_x);

}  // namespace hone::ops
