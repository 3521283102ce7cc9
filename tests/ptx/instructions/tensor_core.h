#pragma once

#include <span>

#include "tests/ptx/instructions/decoder.h"

/// A warp's product of 16 rows by 8 columns, from which mma and wgmma are both built.
///
/// The PTX manual's fragments all follow one plan, in 32-bit words. Let g be lane / 4, and t be
/// lane % 4. A word holds consecutive values of k, the first in its low bits.
///
///     register i of A   row g + 8 * (i % 2)      word t + 4 * (i / 2) of that row
///     register i of B   column g                 word t + 4 * i of that column
///     register i of D   row g + 8 * (i / 2)      column 2 * t + i % 2
namespace ptx {

inline constexpr int tile_rows = 16;
inline constexpr int tile_columns = 8;
inline constexpr int sums_per_lane = 4;
inline constexpr int greatest_depth = 32;

/// Element [k][i] is in row i of A, or in column i of B.
using LeftTile = std::array<std::array<double, tile_rows>, greatest_depth>;
using RightTile = std::array<std::array<double, tile_columns>, greatest_depth>;

struct Product {
  Type sum;
  Type left;
  Type right;
  int depth;
  bool saturates;

  int depth_bytes() const { return depth * left.bits / 8; }
};

/// Takes `.satfinite` and the types of D, A and B.
Product take_product(Decoder& decoder, int depth);

/// Reads an element from the low bits. The low 13 bits of a tf32 do not count.
double element_of(uint64_t bits, Type type);

void gather_left(Warp& warp, std::span<const Row> rows, Type type, LeftTile& tile);
void gather_right(Warp& warp, std::span<const Row> rows, Type type, RightTile& tile);

/// Sets four registers to the product, plus four others unless `addends` is null. A sum of floats
/// is rounded once, toward zero.
void multiply_tile(Warp& warp, const Product& product, const LeftTile& left, const RightTile& right,
                   const Row* addends, const Row* results);

}  // namespace ptx
