#pragma once

#include "compiler/loops/lower/lowered_kernel.h"
#include "compiler/loops/passes/run_passes.h"
#include "compiler/loops/slot.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone::gpu {

/// The launches before the passes that only an emitter needs.
LoweredKernel portable_loops(const Kernel& kernel, const Schedule& schedule, const Target& target);

/// The launches of a schedule, verified and ready to emit. Throws `IllegalSchedule`, and
/// `InputError` for a kernel that the device cannot run.
LoweredKernel lower(const Kernel& kernel, const Schedule& schedule, const Target& target,
                    const LoopObserver& observer = {}, const std::optional<Slot>& slot = {});

}  // namespace hone::gpu
