#pragma once

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "runners/trial/expectation.h"
#include "runtime/base/tensor.h"
#include "runtime/target/target.h"

namespace hone {

/// This machine at each vector width that it can run, widest first.
std::vector<Target> host_targets();

/// Whether `run_compiled` can run its code, if need be under emulation.
bool runs_here(const Target& target);

/// Floats in [-2, 2]; integers small, signed where they can be.
std::vector<Tensor> random_inputs(const Kernel& kernel, const Bindings& sizes,
                                  std::mt19937_64& random);

/// Compiles and runs a kernel, with tasks in reverse order and scratch poisoned before each. Every
/// buffer ends at an inaccessible page, so that reading or writing past it crashes the test.
/// Throws `InputError` when a checked index is out of range.
std::vector<Tensor> run_compiled(const Kernel& kernel, const Schedule& schedule,
                                 const Target& target, const std::vector<Tensor>& inputs,
                                 const Bindings& sizes = {});

/// `run_compiled`, for many inputs at the cost of one compilation.
Computation compiled_function(const Kernel& kernel, const Schedule& schedule, const Target& target,
                              const Bindings& sizes = {});

/// Integers exactly, floats to their type's rounding, and non-finite values in the same places.
testing::AssertionResult agree(const std::vector<Tensor>& actual,
                               const std::vector<Tensor>& expected);

}  // namespace hone
