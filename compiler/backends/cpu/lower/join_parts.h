#pragma once

#include <vector>

#include "compiler/backends/cpu/lower/lower.h"
#include "compiler/backends/guarded.h"

namespace hone {

/// Makes one kernel of the loops of its guarded parts. They take turns with the scratch, and the
/// phases of the part that is not wanted have no tasks.
LoweredKernel join_parts(const Kernel& kernel, const std::vector<GuardedPart>& parts,
                         std::vector<LoweredKernel> lowered);

}  // namespace hone
