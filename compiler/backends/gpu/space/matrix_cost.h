#pragma once

#include "compiler/backends/gpu/space/launch_cost.h"

namespace hone::gpu {

/// What the load unit moves in one pass.
inline constexpr double wavefront_bytes = 128;

/// Adds the traffic of bringing a tile into shared memory.
void add_tile_bytes(const SwizzledTile& tile, int64_t threads, Pass& pass);

/// Adds the work of the block's `threads`, if it is they that copy the tile.
void add_tile_copy(const MatrixOperand& operand, const SwizzledTile& tile, int64_t threads,
                   bool has_tail, const Gpu& gpu, const GpuPrices& prices, Pass& pass);

/// The analytic model of a grid with a `matrix`.
NestCost matrix_cost(const Grid& grid, const Gpu& gpu, const GpuPrices& prices);

}  // namespace hone::gpu
