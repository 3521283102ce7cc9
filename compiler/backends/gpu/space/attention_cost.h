#pragma once

#include "compiler/backends/gpu/space/launch_cost.h"

namespace hone::gpu {

/// The analytic model of a grid with an `attention`, at the given sizes.
NestCost attention_cost(const Grid& grid, const Bindings& sizes, const Gpu& gpu,
                        const GpuPrices& prices);

}  // namespace hone::gpu
