#pragma once

#include <array>
#include <vector>

#include "compiler/backends/cpu/instructions/table.h"

namespace hone {

class LoopBuilder;

/// How one register tile uses a row of the table. This is all that packing and lowering know of it.
struct InstructionUse {
  const MatrixInstruction* row;
  const MatrixInstruction::Encoding* encoding;
  size_t vector_axis;
  size_t depth_axis;           ///< The reduced one, of which each use takes `row->depth` steps.
  std::array<DType, 2> types;  ///< Of the row's operands.
  bool is_swapped;             ///< The product's second factor is the row's first operand.
  size_t row_axis = 0;         ///< Unless the sums are of one row.

  bool has_pairs() const { return row->sums == MatrixInstruction::Sums::pair; }
  bool has_tiles() const { return row->sums == MatrixInstruction::Sums::tiles; }
  bool operator==(const InstructionUse&) const = default;

  MatrixInstruction::Layout layout_of(size_t factor) const;

  /// The axes that a packed copy of a factor ends with. The last is `depth_axis`, in blocks of
  /// `row->depth`.
  std::vector<size_t> packed_axes(size_t factor) const;

  /// The most that one operand reads. It reads whole vectors, however few lanes are live.
  int64_t operand_bytes() const;

  /// Makes an operand of a factor's elements: `row->depth` of them, or that many for each lane.
  Expr bind_operand(const Expr& elements, LoopBuilder& builder) const;

  /// `sum` plus the products of two operands, which come in the order of the factors.
  Expr add_products(const Expr& sum, const Expr& first, const Expr& second) const;

  using Pair = std::array<Expr, 2>;

  /// The same for a pair of rows, each with its two operands. The sums are as `exchange_halves`
  /// gives them.
  Pair add_to_pair(const Pair& sums, const Pair& upper, const Pair& lower) const;
};

/// Turns the sums of two rows into the vectors that `Sums::pair` describes, and back.
InstructionUse::Pair exchange_halves(const InstructionUse::Pair& sums);

}  // namespace hone
