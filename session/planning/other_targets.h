#pragma once

#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "database/database.h"

/// Records that were made on another target than the one at hand.
namespace hone {

/// Whether the schedule can be built for the target. A record may come from another generator, or
/// from the same GPU under a driver with higher limits.
bool is_legal(const Kernel& kernel, const Schedule& schedule, const Target& target);

/// Names the nearest of the targets on which `tasks` are tuned, and says how to use their records.
/// There must be a task, and none may count for `target`.
std::string explain_other_target(const Database& database, const std::vector<TaskSummary>& tasks,
                                 const Target& target);

}  // namespace hone
