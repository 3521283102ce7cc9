#pragma once

#include "compiler/kernel/simplify.h"
#include "compiler/loops/gpu_program.h"

namespace hone::gpu {

/// Computes each `i64` in 32 bits where its bounds allow, since a GPU takes several instructions
/// and two registers for 64. `ranges` covers the sizes, the block and the thread; the last two
/// become `i32`. A division whose operands cannot be negative becomes unsigned.
void narrow_indices(GridCode& code, Ranges ranges);

}  // namespace hone::gpu
