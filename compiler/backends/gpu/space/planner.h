#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/backends/gpu/space/fused_nest.h"
#include "compiler/schedule/family_sketch.h"

namespace hone::gpu {

/// A GPU's side of `Space`. A family fixes the rewrites and what is inlined; whether matrix
/// products go through shared memory; and whether stages that work row by row share a launch.
class Planner {
 public:
  Planner(Kernel kernel, Target target, SpaceOptions options);

  /// They refer to this planner.
  std::vector<FamilySketch> sketches();

  /// Throws `IllegalSchedule`.
  Estimate estimate(const Schedule& schedule);

 private:
  Fuser& fuser_of(const Schedule& outline);
  Estimate estimate(Fuser& fuser, const Schedule& schedule) const;
  void add_families(std::vector<std::string> rewrites, std::vector<FamilySketch>& sketches);

  Kernel kernel_;
  Target target_;
  SpaceOptions options_;
  std::map<std::string, Fuser> fusers_;  ///< By the text of the outline.
};

}  // namespace hone::gpu
