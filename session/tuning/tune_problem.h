#pragma once

#include <filesystem>

#include "session/tuning/tune.h"

namespace hone {

/// As `tune`, for a problem file. Each combination of sizes is a task.
TuneReport tune_problem(const std::filesystem::path& path, const TuneOptions& options);

}  // namespace hone
