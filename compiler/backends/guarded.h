#pragma once

#include <functional>

#include "compiler/loops/lower/lowered_kernel.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone {

/// A back end's loops for one part, leaving aside any guard. The guard's only output is its flag;
/// every other part writes the kernel's outputs.
using PartBuilder =
    std::function<LoweredKernel(const Kernel& part, const Schedule& schedule, bool is_guard)>;

/// The loops of `kernel`. If a rewrite has a guard, they are built as three parts: the guard, the
/// kernel under `schedule`, and the kernel under its default direct schedule.
///
///     passes = guard(x);  if (passes) y = rewritten(x);  if (!passes) y = direct(x)
LoweredKernel build_guarded(const Kernel& kernel, const Schedule& schedule, const Target& target,
                            const PartBuilder& build);

}  // namespace hone
