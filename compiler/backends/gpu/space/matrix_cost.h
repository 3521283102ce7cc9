#pragma once

#include "compiler/backends/gpu/space/launch_cost.h"

namespace hone::gpu {

/// The analytic model of a grid with a `matrix`.
NestCost matrix_cost(const Grid& grid, const Gpu& gpu, const GpuPrices& prices);

}  // namespace hone::gpu
