#pragma once

#include <array>
#include <string>
#include <vector>

#include "compiler/backends/cpu/space/core_cost.h"
#include "compiler/backends/cpu/space/plan.h"

namespace hone {

/// The stretches of adjacent elements that an access touches.
struct Runs {
  double count = 1;
  double bytes = 0;  ///< Of the cache lines of each.
};

/// What one part of a nest's loops touches.
struct Reach {
  double working_set = 0;
  Runs operand;  ///< The first that is not a constant.
  Runs result;
};

/// Where the analytic model thinks that a nest's cycles go, over the whole kernel.
struct NestCost {
  double calls = 1;
  double tasks = 1;
  double reduction_blocks = 1;
  double sweep_tiles = 1;           ///< The trips of the innermost loop over register tiles.
  Reach tile;                       ///< With all of its reduction loops.
  Reach sweep;                      ///< Of that loop.
  Reach piece;                      ///< Of one call, or of one trip of the outermost loop.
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

/// Of those features, in order. The shipped prior refers to them, so a feature that takes on
/// another meaning takes another name.
std::vector<std::string> cpu_feature_names();

}  // namespace hone
