#pragma once

#include "compiler/backends/guarded.h"
#include "compiler/loops/procedure/statements.h"

namespace hone {

/// The loops of a kernel that has a procedure: those of its stages, which `build` makes, and then
/// the procedure's own.
LoweredKernel build_written(const Kernel& kernel, const Schedule& schedule, const Target& target,
                            const procedure::Machine& machine, const PartBuilder& build);

}  // namespace hone
