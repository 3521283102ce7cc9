#pragma once

#include <functional>
#include <span>
#include <vector>

#include "compiler/backends/gpu/instructions/assembler.h"
#include "compiler/backends/gpu/lower/evaluator.h"
#include "compiler/backends/gpu/space/matrix_operand.h"

/// The parts of tiles and of sums that the lanes of a warp hold for a matrix instruction.
namespace hone::gpu {

/// Each use of an instruction sums along this much of its operands, in one part or two.
inline constexpr int64_t fragment_bytes = 32;

/// An operand's tile in shared memory.
struct StagedTile {
  SwizzledTile layout;
  bool is_transposed = false;
  Expr start;
};

/// For `mma.sync`: 16 positions from `first` along the result's axis, by the `step`th
/// `fragment_bytes` along the reduction. The left operand's words make one operand. The right one's
/// make two of 8 columns each.
Words load_fragment(Launching& launch, const StagedTile& tile, bool is_left, const Expr& first,
                    int64_t step);

/// For `wgmma`: the descriptor of the positions from `first + offset` on, by the `step`th
/// `fragment_bytes`. `first` is a `u32`.
Expr describe_fragment(LoopBuilder& builder, const StagedTile& tile, const Expr& first,
                       int64_t offset, int64_t step);

/// A thread's registers for its group's sums, which start at zero.
class Sums {
 public:
  Sums(LoopBuilder& builder, const MatrixInstruction& row, int64_t rows, int64_t columns);

  /// The registers for `columns` from `column` on, of the instruction's rows from `row` on.
  std::span<const Expr> at(int64_t row, int64_t column, int64_t columns) const;
  std::span<const Expr> all() const { return registers_; }

  /// Takes the positions of some rows and then of some columns, and the register of each pair.
  using Visitor =
      std::function<void(Positions rows, Positions columns, std::vector<Expr> registers)>;

  /// Visits all the sums, a few columns at a time. The group's first is at `corner` along `axes`.
  void for_each_part(const Launching& launch, const std::array<Axis, 2>& axes,
                     const std::array<Expr, 2>& corner, const Visitor& visitor) const;

 private:
  const MatrixInstruction& row_;
  int64_t rows_;
  int64_t columns_;
  std::vector<Expr> registers_;
};

}  // namespace hone::gpu
