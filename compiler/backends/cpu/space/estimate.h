#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/backends/cpu/space/plan.h"
#include "compiler/backends/space.h"
#include "compiler/schedule/profile.h"

namespace hone {

/// A structure with a profile for each of its nests.
struct Analysis {
  Structure structure;
  std::vector<Profile> profiles;
  std::set<std::string> caches;  ///< Its `cache_inputs`, which are as cold as its constants.
};

/// The analytic model: cycles in the core from the register tiles, traffic between caches from what
/// each loop's body touches, and how evenly the tasks divide among threads. Throws
/// `IllegalSchedule` if the plan names an instruction that does not fit.
Estimate estimate_plan(const Analysis& analysis, const Plan& plan, const Target& target,
                       bool cold_constants);

}  // namespace hone
