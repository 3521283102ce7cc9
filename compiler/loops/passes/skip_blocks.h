#pragma once

#include "compiler/loops/loop_ir.h"

namespace hone {

/// For a GPU: carries out each `Phase::runs_if`. The host never learns the flag, so every phase is
/// launched, and the threads of one that is not wanted end at once.
///
///     launch ..., if passes { f() }  ->  launch ... { if passes[0] != 0 { f() } }
LoopKernel skip_blocks(const LoopKernel& kernel);

}  // namespace hone
