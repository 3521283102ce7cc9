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

/// The winners of up to `most` other tasks of the same structure, those with the nearest extents
/// first. `sizes` binds all of the kernel's symbolic sizes.
std::vector<Schedule> nearest_winners(const Database& database, const Kernel& kernel,
                                      const Bindings& sizes, const Target& target, size_t most);

/// A near task's winner fitted to this kernel, if one is predicted to beat `default_schedule`. The
/// prediction is the analytic model's, corrected by how far it was off on that task.
std::optional<Schedule> transfer_schedule(const Database& database, const Kernel& kernel,
                                          const Target& target, const SpaceOptions& options,
                                          const Schedule& default_schedule);

}  // namespace hone
