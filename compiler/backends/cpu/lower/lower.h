#pragma once

#include <optional>

#include "compiler/loops/lower/lowered_kernel.h"
#include "compiler/loops/passes/run_passes.h"
#include "compiler/loops/slot.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone {

struct LowerOptions {
  std::optional<Slot> slot;
  LoopPass user_pass;
  LoopObserver observer;
};

/// The loops before any pass.
LoweredKernel portable_loops(const Kernel& kernel, const Schedule& schedule, const Target& target,
                             const std::optional<Slot>& slot = {});

/// The loops of a schedule for a CPU, verified and ready to emit. Throws `IllegalSchedule`.
LoweredKernel lower(const Kernel& kernel, const Schedule& schedule, const Target& target,
                    const LowerOptions& options = {});

}  // namespace hone
