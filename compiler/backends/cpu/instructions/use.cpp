#include "compiler/backends/cpu/instructions/use.h"

#include <algorithm>

#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/loop_builder.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

DType unsigned_type(int64_t bytes) {
  for (const DType type : {DType::u8, DType::u16, DType::u32, DType::u64}) {
    if (byte_size(type) == bytes) return type;
  }
  HONE_UNREACHABLE();
}

}  // namespace

MatrixInstruction::Layout InstructionUse::layout_of(size_t factor) const {
  return row->layouts.at(is_swapped ? 1 - factor : factor);
}

std::vector<size_t> InstructionUse::packed_axes(size_t factor) const {
  if (layout_of(factor) == MatrixInstruction::Layout::broadcast) return {depth_axis};
  return {vector_axis, depth_axis};
}

int64_t InstructionUse::operand_bytes() const {
  return std::max(byte_size(types[0]), byte_size(types[1])) * row->depth * encoding->lanes;
}

Expr InstructionUse::bind_operand(const Expr& elements, LoopBuilder& builder) const {
  const DType lane_type = unsigned_type(row->depth * byte_size(elements->dtype));
  return builder.bind(broadcast(builder.bind(regroup(lane_type, elements)), encoding->lanes));
}

Expr InstructionUse::add_products(const Expr& sum, const Expr& first, const Expr& second) const {
  if (has_pairs()) {  // A lone row is paired with itself.
    const Expr zero = broadcast(integer_constant(sum->dtype, 0), sum->lanes);
    return exchange_halves(
        add_to_pair(exchange_halves({sum, zero}), {first, second}, {first, second}))[0];
  }
  return row->emit({encoding->intrinsic, sum,
                    is_swapped ? std::array{second, first} : std::array{first, second}, types});
}

InstructionUse::Pair InstructionUse::add_to_pair(const Pair& sums, const Pair& upper,
                                                 const Pair& lower) const {
  const size_t own = is_swapped ? 1 : 0;
  const Expr rows = shuffle_lanes(upper[own], lower[own], {0, encoding->lanes});
  const Expr& shared = upper[1 - own];
  const auto add = [&](int half) {
    const Expr columns = shuffle_lanes(shared, shared, {2 * half, 2 * half + 1});
    return row->emit({encoding->intrinsic, sums[half], {rows, columns}, types});
  };
  return {add(0), add(1)};
}

InstructionUse::Pair exchange_halves(const InstructionUse::Pair& sums) {
  return {shuffle_lanes(sums[0], sums[1], {0, 1, 4, 5}),
          shuffle_lanes(sums[0], sums[1], {2, 3, 6, 7})};
}

}  // namespace hone
