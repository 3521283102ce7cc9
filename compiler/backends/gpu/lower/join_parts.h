#pragma once

#include <vector>

#include "compiler/backends/guarded.h"
#include "compiler/loops/gpu_program.h"

namespace hone::gpu {

/// Makes one program of those of a kernel's guarded parts, whose launches list no parameters yet.
/// The host never learns the guard's verdict: all parts are launched, and the threads of the one
/// that is not wanted end at once.
Program join_parts(const Kernel& kernel, const std::vector<GuardedPart>& parts,
                   std::vector<Program> lowered);

}  // namespace hone::gpu
