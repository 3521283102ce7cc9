#pragma once

#include "compiler/loops/gpu_program.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone::gpu {

/// Builds the launches that a schedule describes. Throws `IllegalSchedule`, and `InputError` for a
/// type that the device lacks.
Program lower(const Kernel& kernel, const Schedule& schedule, const Target& target);

std::string to_text(const Program& program);

}  // namespace hone::gpu
