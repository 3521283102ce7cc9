#include "tests/ptx/instructions/tensor_core.h"

#include <algorithm>
#include <cmath>

namespace ptx {
namespace {

template <typename Tile>
void spread(const Lanes& words, Type type, int first_word, int first_index, Tile& tile) {
  const int per_word = 32 / type.bits;
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int i = 0; i < per_word; ++i) {
      tile[(first_word + lane % 4) * per_word + i][first_index + lane / 4] =
          element_of(words[lane] >> i * type.bits, type);
    }
  }
}

uint64_t add_floats(double products, uint32_t addend) {
  const double exact = products + std::bit_cast<float>(addend);
  const auto nearest = static_cast<float>(exact);
  if (std::isnan(nearest)) return 0x7fffffff;
  const bool went_outward = std::isfinite(nearest) && std::abs(nearest) > std::abs(exact);
  return std::bit_cast<uint32_t>(nearest) - (went_outward ? 1 : 0);
}

uint64_t add_integers(double products, uint32_t addend, bool saturates) {
  const int64_t exact = static_cast<int64_t>(products) + static_cast<int32_t>(addend);
  return saturates ? std::clamp<int64_t>(exact, INT32_MIN, INT32_MAX) : exact;
}

}  // namespace

Product take_product(Decoder& decoder, int depth) {
  const Type sum = decoder.take_type({"f32", "s32"});
  if (sum == s32) {
    return {sum, decoder.take_type({"s8", "u8"}), decoder.take_type({"s8", "u8"}), depth,
            decoder.take("satfinite")};
  }
  const Type type = decoder.take_type({"f16", "bf16", "tf32"});
  if (decoder.take_type() != type) throw Fault("A and B need one type");
  return {sum, type, type, depth, false};
}

double element_of(uint64_t bits, Type type) {
  if (type.is_integer()) return static_cast<double>(static_cast<int64_t>(Extension(type)(bits)));
  return value_of(bits >> (type.bits - type.format.bits()), type.format);
}

void gather_left(Warp& warp, std::span<const Row> rows, Type type, LeftTile& tile) {
  for (int i = 0; i < std::ssize(rows); ++i)
    spread(warp[rows[i]], type, 4 * (i / 2), 8 * (i % 2), tile);
}

void gather_right(Warp& warp, std::span<const Row> rows, Type type, RightTile& tile) {
  for (int i = 0; i < std::ssize(rows); ++i) spread(warp[rows[i]], type, 4 * i, 0, tile);
}

void multiply_tile(Warp& warp, const Product& product, const LeftTile& left, const RightTile& right,
                   const Row* addends, const Row* results) {
  std::array<Lanes, sums_per_lane> sums;
  for (int row = 0; row < tile_rows; ++row) {
    std::array<double, tile_columns> products{};
    for (int k = 0; k < product.depth; ++k) {
#pragma GCC unroll 8
      for (int column = 0; column < tile_columns; ++column)
        products[column] += left[k][row] * right[k][column];
    }
    for (int column = 0; column < tile_columns; ++column) {
      const int i = row / 8 * 2 + column % 2;
      const int lane = row % 8 * 4 + column / 2;
      const auto addend = static_cast<uint32_t>(addends == nullptr ? 0 : warp[addends[i]][lane]);
      sums[i][lane] = product.sum.is_integer()
                          ? add_integers(products[column], addend, product.saturates)
                          : add_floats(products[column], addend);
    }
  }
  for (int i = 0; i < sums_per_lane; ++i) warp[results[i]] = sums[i];
}

}  // namespace ptx
