#pragma once

#include <vector>

#include "compiler/backends/gpu/space/grid.h"
#include "compiler/backends/space.h"

namespace hone::gpu {

/// The analytic model. For each nest it counts a thread's instructions, the passes of its warp
/// through the load unit, and the bytes that its block draws from the L2 cache and from memory. The
/// blocks that fit a unit at once hide each other's waits.
Estimate estimate_grids(const Fuser& fuser, const std::vector<Grid>& grids, const Target& target,
                        bool cold_constants);

}  // namespace hone::gpu
