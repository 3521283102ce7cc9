#pragma once

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone {

/// The reference that candidates are checked against: stage after stage, untiled, vectorised on one
/// axis, with `f32` sums accumulated in `f64`.
Schedule plain_schedule(const Kernel& kernel, const Target& target);

/// The same with no vectors: the last resort, should LLVM crash on every other schedule.
Schedule scalar_schedule(const Kernel& kernel, const Target& target);

/// A reasonable schedule found with no search, for code that runs once, such as packing a weight.
Schedule quick_schedule(const Kernel& kernel, const Target& target);

}  // namespace hone
