#pragma once

#include <string>
#include <vector>

#include "cli/terminal/fit.h"
#include "session/tuning/tune_report.h"

namespace hone::cli {

/// A heading, and a line for each task, the slowest first. To fit `room` it shortens names, then
/// leaves out the columns that matter least, and counts the tasks that get no line.
std::vector<std::string> task_table(std::vector<TaskReport> tasks, TerminalSize room);

}  // namespace hone::cli
