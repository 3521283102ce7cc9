#pragma once

#include <vector>

#include "compiler/loops/procedure/statements.h"

namespace hone::procedure {

/// Appends the phases of a kernel's procedure to `loops`, which has a buffer for each of the
/// kernel's tensors that it uses. Each of its parallel loops is a phase, and so is each run of
/// other statements. With `ignores_marks`, a CPU runs it all in order.
///
/// Throws `IllegalSchedule` if the values do not suit it, and `InputError` if the device does not.
LoopKernel lower_procedure(LoopKernel loops, const Kernel& kernel,
                           const std::vector<int64_t>& values, const Machine& machine,
                           bool ignores_marks);

}  // namespace hone::procedure
