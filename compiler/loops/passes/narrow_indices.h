#pragma once

#include "compiler/loops/loop_ir.h"

namespace hone {

/// For a GPU: computes each `i64` in 32 bits where its bounds allow, since 64 take several
/// instructions and two registers. The numbers of the block and the thread always become `i32`. A
/// division whose operands cannot be negative becomes unsigned.
///
///     let i: i64 = thread / 3  ->  let i: i32 = i32(u32(thread) / u32(3))
LoopKernel narrow_indices(const LoopKernel& kernel);

}  // namespace hone
