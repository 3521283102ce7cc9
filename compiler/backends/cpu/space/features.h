#pragma once

#include <array>
#include <vector>

#include "compiler/backends/cpu/space/core_cost.h"
#include "compiler/backends/cpu/space/plan.h"

namespace hone {

/// Where the analytic model thinks that a nest's cycles go, over the whole kernel.
struct NestCost {
  double calls = 1;
  double tasks = 1;
  double reduction_blocks = 1;
  double tile_working_set = 0;
  CoreCost core;                    ///< Of one call.
  std::array<double, 3> traffic{};  ///< Bytes into L1, L2 and L3.
  double overhead = 0;
  double stalls = 0;
  double packing = 0;
  double cycles = 0;
};

/// Describes the kernel as a whole, then its three costliest nests. Features are shares and
/// logarithms, so that what the tuner learns on one task carries over to others.
std::vector<float> features_of(const std::vector<Profile>& profiles, const Plan& plan,
                               const std::vector<NestCost>& costs, double cycles,
                               const Target& target, bool cold_constants);

}  // namespace hone
