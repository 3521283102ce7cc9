#include "compiler/backends/cpu/instructions/byte_dot.h"

#include <algorithm>

#include "compiler/kernel/vector_expr.h"

namespace hone {
namespace {

const MatrixInstruction::Encoding* byte_encoding(const MatrixInstruction& row, const Target& target,
                                                 int lanes) {
  const bool takes_words =
      row.depth == 4 && row.sum_type == DType::i32 && row.sums == MatrixInstruction::Sums::row;
  return takes_words ? row.encoding_for(target, lanes) : nullptr;
}

}  // namespace

std::optional<Expr> add_byte_dot(const ByteDot& dot, const Target& target) {
  const int lanes = dot.sum->lanes;
  for (const MatrixInstruction& row : matrix_instructions()) {
    const MatrixInstruction::Encoding* encoding = byte_encoding(row, target, lanes);
    if (encoding == nullptr) continue;
    // The first word is the row's second operand, which is where weights go.
    const auto takes = [&](DType first) {
      return std::ranges::count(row.operand_types, std::array{dot.types[1], first}) > 0;
    };
    const auto add = [&](const Expr& sum, const Expr& first, DType type) {
      return row.emit({encoding->intrinsic,
                       sum,
                       {dot.words[1], first},
                       {dot.types[1], type},
                       dot.first_is_small});
    };
    if (takes(dot.types[0])) return add(dot.sum, dot.words[0], dot.types[0]);
    const DType other = dot.types[0] == DType::u8 ? DType::i8 : DType::u8;
    if (!takes(other)) continue;
    if (dot.first_is_small) return add(dot.sum, dot.words[0], other);
    // Flipping a byte's top bit adds to it what that bit is worth in the other type.
    const Expr tops = broadcast(integer_constant(DType::u32, 0x80808080), lanes);
    return add(dot.sum, binary(Op::bit_xor, dot.words[0], tops), other) -
           add(broadcast(integer_constant(DType::i32, 0), lanes), tops, other);
  }
  return std::nullopt;
}

double byte_dot_instructions(const Target& target, int lanes) {
  constexpr double by_shifts_and_products = 12;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (byte_encoding(row, target, lanes) != nullptr) return row.cost.instructions;
  }
  return by_shifts_and_products;
}

}  // namespace hone
