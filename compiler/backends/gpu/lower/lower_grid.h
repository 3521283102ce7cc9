#pragma once

#include <vector>

#include "compiler/backends/gpu/lower/evaluator.h"
#include "compiler/backends/gpu/space/grid.h"
#include "compiler/loops/gpu_program.h"

namespace hone::gpu {

/// Emits what a thread does for one nest, and returns the shared memory that it takes. A nest that
/// is split writes its parts to the buffer `parts`, one whole tensor after another.
std::vector<Storage> lower_grid(const Grid& grid, Launching& launch, const std::string& parts);

/// Where one thread stands in a grid's loops.
struct ThreadPlace {
  const Grid* grid;
  std::vector<Expr> begins;  ///< For each axis, of the block's span.
  /// For each axis, where each of the thread's runs starts within the span.
  std::vector<std::vector<Expr>> runs;

  Positions positions(size_t axis, const LoopBuilder& builder) const;
};

/// Emits `count` steps of a sum of products whose factors pass through shared memory, adding to
/// `registers`. `place` is at the first step. Returns the shared memory that it takes.
std::vector<Storage> lower_shared_product(const ThreadPlace& place, const Expr& count,
                                          const std::vector<Expr>& registers, Launching& launch);

}  // namespace hone::gpu
