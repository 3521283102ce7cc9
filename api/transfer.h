#pragma once

#include <optional>
#include <vector>

#include "compiler/schedule/space.h"
#include "database/database.h"

/// What tuning one shape says about another.
namespace hone {

/// A tuned task of the same structure.
struct Neighbour {
  Schedule winner;
  double ratio = 1;     ///< Of the winner's time to the default's.
  double distance = 0;  ///< The sum, over all axes, of the logarithm of the extents' ratio.
};

/// The few other tasks with the nearest extents, nearest first. The same kernel under other
/// conditions is one of them.
std::vector<Neighbour> nearest_neighbours(const Database& database, const Kernel& kernel,
                                          const SpaceOptions& options, const Target& target);

/// A neighbour's winner fitted to this kernel, if one is predicted to beat `default_schedule`. The
/// prediction is the analytic model's, times the gain that was measured on that neighbour.
std::optional<Schedule> transfer_schedule(const std::vector<Neighbour>& neighbours,
                                          const Kernel& kernel, const Target& target,
                                          const SpaceOptions& options,
                                          const Schedule& default_schedule);

}  // namespace hone
