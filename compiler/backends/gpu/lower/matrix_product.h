#pragma once

#include <string>

#include "compiler/backends/gpu/lower/evaluator.h"
#include "compiler/backends/gpu/space/grid.h"

namespace hone::gpu {

/// How many blocks a grid with a `matrix` starts.
Expr matrix_blocks(const Grid& grid, const Gpu& gpu);

/// Like `lower_grid`, for a grid with a `matrix`. It has the launch to itself.
void lower_matrix_product(const Grid& grid, const Gpu& gpu, Launching& launch,
                          const std::string& parts);

}  // namespace hone::gpu
