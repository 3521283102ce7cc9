#pragma once

#include <string>

#include "compiler/backends/gpu/lower/evaluator.h"
#include "compiler/backends/gpu/space/grid.h"

/// Like `lower_grid`, for a grid with an `attention`. It has the launch to itself.
namespace hone::gpu {

/// With a matrix instruction.
void lower_matrix_attention(const Grid& grid, const Gpu& gpu, Launching& launch,
                            const std::string& parts);

/// With none.
void lower_thread_attention(const Grid& grid, const Gpu& gpu, Launching& launch,
                            const std::string& parts);

}  // namespace hone::gpu
