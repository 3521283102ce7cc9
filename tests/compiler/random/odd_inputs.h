#pragma once

#include <gtest/gtest.h>

#include <random>

#include "runners/trial/expectation.h"
#include "tests/compiler/random/random_kernels.h"

namespace hone {

/// Compares `compiled` with the interpreter on random inputs, and again with an `Oddity` in some of
/// them, constants included.
testing::AssertionResult agrees_with_interpreter(const KernelCase& drawn,
                                                 const Computation& compiled,
                                                 std::mt19937_64& random);

}  // namespace hone
