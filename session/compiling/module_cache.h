#pragma once

#include <filesystem>

#include "session/planning/compile_options.h"

namespace hone {

/// Compiles a program for this machine, or loads what an earlier call left in `folder`. That is
/// used only while the program, the options, the database and Hone itself are unchanged. A cache
/// that is damaged or cannot be written costs only time.
Module cached_module(Program program, const CompileOptions& options,
                     const std::filesystem::path& folder);

}  // namespace hone
