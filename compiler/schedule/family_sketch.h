#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "compiler/schedule/space.h"

namespace hone {

/// All that `Space` needs to know of one family, on any kind of device.
struct FamilySketch {
  Family family;
  Schedule outline;  ///< Its rewrites and placements, with no loops.
  /// Where a search for the best options should start.
  std::array<std::vector<size_t>, 2> guesses;
  std::function<Schedule(const std::vector<size_t>& options)> schedule;
  std::function<double(const Schedule&)> seconds;  ///< For a schedule of this family.
};

/// The schedule without its loops, locations and packs.
Schedule outline_of(const Schedule& schedule);

/// `name`, then the outline's rewrites and what it inlines.
std::string family_name(std::string name, const Schedule& outline);

/// Applies the rewrites and then those that are never slower, which it adds to the list.
Kernel apply_with_sure_rewrites(const Kernel& kernel, std::vector<std::string>& rewrites);

}  // namespace hone
