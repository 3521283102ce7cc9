#pragma once

#include <array>
#include <vector>

#include "compiler/backends/gpu/lower/evaluator.h"
#include "compiler/backends/gpu/space/matrix_operand.h"

namespace hone::gpu {

/// A tile of an operand: `counts` positions along two of `axes`, from `corner` on.
struct Box {
  const std::vector<Axis>& axes;
  std::vector<Expr> corner;
  std::array<size_t, 2> along;
  std::array<int64_t, 2> counts;
};

/// One element of a box, as the thread that has read it sees it.
struct Fetched {
  Expr value;   ///< In the register type. Past the end of an axis, it repeats a real one.
  Expr exists;  ///< Whether it lies within the axes.
  std::array<Expr, 2> place;
  Expr is_own;  ///< If not, this thread only repeats another's work.
};

/// Has the threads of a block read a box together, neighbours along whichever axis is the more
/// nearly contiguous. Returns this thread's share. The corner is a multiple of the counts.
std::vector<Fetched> fetch_tile(Launching& launch, const MatrixOperand& operand, const Box& box);

}  // namespace hone::gpu
