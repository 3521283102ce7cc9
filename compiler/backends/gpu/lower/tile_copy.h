#pragma once

#include <vector>

#include "compiler/backends/gpu/instructions/assembler.h"
#include "compiler/backends/gpu/lower/evaluator.h"
#include "compiler/backends/gpu/space/matrix_operand.h"

namespace hone::gpu {

/// The address of a chunk of a tile that starts at `start`. `line` and `chunk` are indices. What
/// does not change with `start` is computed apart from it, and once for chunks a constant apart.
Expr chunk_address(LoopBuilder& builder, const SwizzledTile& tile, const Expr& start,
                   const Expr& line, const Expr& chunk);

/// Returns the address in the register `cursor`, and moves that to the next stage of a ring. From a
/// remainder of the step, ptxas would make a counter for each address in the loop.
Expr advance_stage(LoopBuilder& builder, const Expr& cursor, const Expr& ring, int64_t stages,
                   int64_t stage_bytes);

/// Has all the threads of a block copy tiles of an operand into shared memory together. Past the
/// end of the reduction a tile holds zeros. Past the end of the other axis it holds copies of real
/// values.
class TileCopy {
 public:
  /// `axes` are those that the operand's `value` is in terms of.
  TileCopy(const MatrixOperand& operand, const SwizzledTile& tile, const std::vector<Axis>& axes,
           const Gpu& gpu, Launching& launch);

  /// Whether it copies by `cp.async`, which the caller must commit and await.
  bool is_asynchronous() const { return is_asynchronous_; }

  /// Starts on the tile whose first position along each axis is `corner`, for the address `to`. The
  /// corner may be past the end of the reduction.
  void start(const std::vector<Expr>& corner, const Expr& to);

  /// Stores what `start` has loaded into registers. Other work can come between them, in one scope.
  void finish();

 private:
  struct Chunk {
    Expr address;
    Expr is_own;  ///< If not, this thread only repeats another's work.
    Words words;
  };

  std::vector<Positions> positions(const std::vector<Expr>& corner, const Expr& line,
                                   const Expr& chunk) const;
  void start_chunks(const std::vector<Expr>& corner, const Expr& to);
  void read_chunk(Evaluator& evaluator, Chunk chunk);
  void gather_chunk(Evaluator& evaluator, Chunk chunk);

  const MatrixOperand& operand_;
  SwizzledTile tile_;
  const std::vector<Axis>& axes_;
  Launching& launch_;
  LoopBuilder& builder_;
  Assembler assembler_;
  int64_t lanes_;  ///< The elements of a chunk.
  bool is_asynchronous_;
  std::vector<Chunk> loaded_;
};

}  // namespace hone::gpu
