#pragma once

#include <optional>
#include <vector>

#include "compiler/schedule/space.h"
#include "database/database.h"

/// What tuning one shape says about another.
namespace hone {

/// The task of a kernel in canonical form, as the database knows it.
StoredTask stored_task(const std::string& name, const Kernel& kernel,
                       const std::map<std::string, int64_t>& sizes, const Target& target);

/// A tuned task of the same structure.
struct Neighbour {
  Schedule winner;
  double ratio = 1;     ///< Of the winner's time to the default's.
  double distance = 0;  ///< The sum, over all axes, of the logarithm of the extents' ratio.
};

/// The few other tasks with the nearest extents, nearest first. `sizes` binds all of the kernel's
/// symbolic sizes.
std::vector<Neighbour> nearest_neighbours(const Database& database, const Kernel& kernel,
                                          const Bindings& sizes, const Target& target);

/// A neighbour's winner fitted to this kernel, if one is predicted to beat `default_schedule`. The
/// prediction is the analytic model's, times the gain that was measured on that neighbour.
std::optional<Schedule> transfer_schedule(const std::vector<Neighbour>& neighbours,
                                          const Kernel& kernel, const Target& target,
                                          const SpaceOptions& options,
                                          const Schedule& default_schedule);

}  // namespace hone
