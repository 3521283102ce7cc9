#pragma once

#include "compiler/loops/loop_ir.h"

namespace hone {

/// For a GPU: carries out each `For::double_buffers`, and doubles the shared buffers that the loop
/// fills. A step's loads from global memory are then in flight while the step before it computes,
/// and a step takes one barrier.
///
///     for s < n { fetch(s); put; barrier; use; barrier }
///     ->  fetch(0); put in half 0; barrier
///         for s < n { fetch(s + 1); use half s % 2; put in half (s + 1) % 2; barrier }
///
/// The body must have that shape, in which `put` starts at the first write. `put` writes only
/// shared buffers that are used nowhere but in `use`, and each is a whole number of its vectors
/// long. `use` needs no name that the other two define. Fetching a step twice must do no harm.
LoopKernel double_buffer(const LoopKernel& kernel);

}  // namespace hone
