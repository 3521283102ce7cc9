#pragma once

#include "compiler/loops/loop_ir.h"

namespace hone {

/// For a GPU: turns each `FailIf` into a write to `failure_flag`, which becomes the last buffer. A
/// thread that left instead would strand its block at a barrier, so the reads after a check must
/// have guards of their own.
///
///     fail if c  ->  if c { failed.[0] = 1 }
LoopKernel flag_failures(const LoopKernel& kernel);

}  // namespace hone
