#pragma once

#include <vector>

#include "compiler/backends/gpu/lower/evaluator.h"
#include "compiler/backends/gpu/space/grid.h"

namespace hone::gpu {

/// Emits what a thread does for one nest. A nest that is split writes its parts to the buffer
/// `parts`, one whole tensor after another.
void lower_grid(const Grid& grid, const Gpu& gpu, Launching& launch, const std::string& parts);

/// Turns the finished accumulators at `positions` into results, applies the nest's epilogue, and
/// stores them. A nest that is split stores them as they are, as its `part` of `parts`.
void store_results(const Grid& grid, Launching& launch, std::vector<Positions> positions,
                   const std::vector<Expr>& accumulated, const std::string& parts,
                   const Expr& part);

/// Where one thread stands in a grid's loops.
struct ThreadCoordinates {
  const Grid* grid;
  std::vector<Expr> begins;  ///< For each axis, of the block's span.
  /// For each axis, where each of the thread's runs starts within the span.
  std::vector<std::vector<Expr>> runs;

  Positions positions(size_t axis, const LoopBuilder& builder) const;
};

/// Emits `count` steps of a sum of products whose factors pass through shared memory, adding to
/// `registers`. `coordinates` are at the first step.
void lower_shared_product(const ThreadCoordinates& coordinates, const Expr& count,
                          const std::vector<Expr>& registers, Launching& launch);

}  // namespace hone::gpu
