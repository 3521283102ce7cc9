#pragma once

#include "cli/command.h"

/// Each of these adds one command to `hone`, and has a file of that command's name.
namespace hone::cli {

void add_tune(Command hone);
void add_compile(Command hone);
void add_run(Command hone);
void add_bench(Command hone);
void add_verify(Command hone);
void add_show(Command hone);
void add_target(Command hone);
void add_db(Command hone);
void add_report(Command hone);
void add_devices(Command hone);
void add_credential(Command hone);

// These two share cli/fleet.cpp.
void add_tracker(Command hone);
void add_runner(Command hone);

}  // namespace hone::cli
