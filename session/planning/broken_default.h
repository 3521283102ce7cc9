#pragma once

#include <string>

#include "database/database.h"

namespace hone {

/// Whether the task's default schedule has failed a trial. Hone's own code may only be slow when it
/// runs out of time, but a plug-in's may never return.
bool has_broken_default(const Database& database, const std::string& task_key);

}  // namespace hone
