#pragma once

#include "compiler/loops/loop_ir.h"

namespace hone {

/// For a CPU: carries out each `Phase::runs_if` by giving a phase that is not wanted no tasks.
///
///     parallel t < n, if passes { ... }  ->  parallel t < select(bool(passes[0]), n, 0) { ... }
LoopKernel skip_tasks(const LoopKernel& kernel);

}  // namespace hone
