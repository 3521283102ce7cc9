#pragma once

#include <optional>

#include "compiler/loops/loop_builder.h"
#include "compiler/loops/lower/lowered_kernel.h"
#include "compiler/loops/slot.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone {

Instructions instructions_of(const Target& target);

/// The loops that a schedule describes for a CPU, with their register tiles unrolled and
/// vectorised. It leaves aside a rewrite's guard. Throws `IllegalSchedule`.
LoweredKernel build_loops(const Kernel& kernel, const Schedule& schedule, const Target& target,
                          const std::optional<Slot>& slot);

}  // namespace hone
