#pragma once

#include "compiler/loops/loop_ir.h"

namespace hone {

/// Holds in a register each row that a CPU's loop writes in every iteration, at a place that does
/// not move. The loop's other accesses to that buffer must lie at constant distances from it.
///
///     for i < n { y[k] = y[k] + x[i] }
///     ->  if 0 < n { set r = y[k]; for i < n { set r = r + x[i] }; y[k] = r }
LoopKernel keep_in_registers(const LoopKernel& kernel);

}  // namespace hone
