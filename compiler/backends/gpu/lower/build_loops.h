#pragma once

#include "compiler/loops/lower/lowered_kernel.h"
#include "compiler/loops/slot.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone::gpu {

/// Throws `InputError` if the GPU lacks the type of one of the kernel's values.
void require_type_on(const Gpu& gpu, const Expr& value);

/// The launches that a schedule describes. It leaves aside a rewrite's guard. Throws
/// `IllegalSchedule`, and `InputError` for a type that the device lacks.
LoweredKernel build_loops(const Kernel& kernel, const Schedule& schedule, const Gpu& gpu,
                          const std::optional<Slot>& slot = {});

}  // namespace hone::gpu
