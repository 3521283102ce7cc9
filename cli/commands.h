#pragma once

#include "cli/command.h"

/// Each of these adds one command to `hone`, and has a file of that command's name.
namespace hone::cli {

void add_target(Command hone);

}  // namespace hone::cli
