#pragma once

#include <map>

#include "compiler/backends/cpu/space/plan.h"
#include "compiler/loops/span.h"

namespace hone {

/// For each nest placed at `location`, the region to compute so that all that runs there finds what
/// it reads. `host` is what the loops around `location` have left of the host's axes.
///
///     y[i] = p[i] + p[i + 2], with i in [8 * t, 8 * t + 8)  ->  p over [8 * t, 8 * t + 10)
std::map<size_t, Region> regions_at(const Structure& structure, const Plan& plan,
                                    const NestLocation& location, const Region& host,
                                    LoopBuilder& builder);

}  // namespace hone
