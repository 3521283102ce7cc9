#pragma once

#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"

namespace hone {

/// The ways worth trying to inline a rewritten kernel's stages and to attach its epilogues. Each
/// lists every stage that is not constant, with no loops yet.
std::vector<std::vector<StageSchedule>> placement_options(const Kernel& kernel,
                                                          const Bindings& sizes);

}  // namespace hone
