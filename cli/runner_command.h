#pragma once

#include "cli/command.h"
#include "runners/service.h"

namespace hone::cli {

/// Writes a line to standard error, after the time of day.
void log_line(const std::string& text);

/// The flags and the action that `hone runner` and `hone-runner` share.
void describe_runner(Command command, ServiceOptions options);

}  // namespace hone::cli
