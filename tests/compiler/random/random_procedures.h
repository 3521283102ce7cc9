#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "runners/trial/expectation.h"
#include "tests/compiler/random/random_kernels.h"

namespace hone {

/// Loops over integers, with branches, arrays, marks that are true, and bounds and indices that
/// come from the data. A few of the indices can be out of range.
KernelCase random_procedure(std::mt19937_64& random);

using Compilation = std::function<Computation(const Kernel& kernel, const Schedule& schedule,
                                              const Bindings& sizes)>;

/// Expects random procedures to give the interpreter's results, or to fail where it does.
/// HONE_FIRST_SEED and HONE_SEEDS replay a failure, or run more cases than `seeds`.
void expect_random_procedures_agree(const Target& target, const Compilation& compile, int seeds);

/// Expects the loops that are shown for random schedules to parse, and to compute their kernels.
void expect_shown_loops_agree(const Target& target, const Compilation& compile, int seeds);

}  // namespace hone
