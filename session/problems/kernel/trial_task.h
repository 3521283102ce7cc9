#pragma once

#include <cstdint>

#include "compiler/kernel/kernel.h"
#include "rpc/trial.h"
#include "runtime/vm/module.h"

namespace hone {

/// Tells a runner what to run a kernel on. Inputs are signed where the kernel allows, positive
/// where a logarithm, root, power or division needs it, in range where they are indices, and scaled
/// so that long sums and products stay near 1. `kernel` is in canonical form, and `sizes` gives all
/// of its symbolic sizes.
TrialTask describe_task(const Kernel& kernel, const Dimensions& sizes, const Target& target,
                        bool cold_constants, uint64_t seed);

}  // namespace hone
