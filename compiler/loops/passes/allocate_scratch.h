#pragma once

#include "compiler/loops/loop_ir.h"

namespace hone {

/// For a CPU: gives each scratch buffer an aligned offset, and the kernel the totals.
///
/// Neighbouring phases with one `runs_if` make a part. The buffers that several parts use come
/// first. Each part's own follow, and the parts take turns with that room. A buffer that nothing
/// uses is padding, and comes last.
LoopKernel allocate_scratch(const LoopKernel& kernel);

}  // namespace hone
