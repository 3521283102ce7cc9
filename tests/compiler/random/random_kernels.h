#pragma once

#include <random>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone {

/// The number in an environment variable, such as HONE_SEEDS.
uint64_t setting(const char* name, uint64_t otherwise);

struct KernelCase {
  Kernel kernel;
  Bindings sizes;  ///< Of what is still symbolic.
};

/// One of the usual kinds of kernel or a chain of random stages, with extents that include 0, 1 and
/// primes, some of them symbolic.
KernelCase random_kernel(std::mt19937_64& random);

/// A point of the space, taken uniformly within a random family.
Schedule random_point(const KernelCase& drawn, const Target& target, std::mt19937_64& random);

/// Any legal schedule, as a user might write: loops in any order, tiles that divide nothing.
Schedule random_legal_schedule(const Kernel& kernel, const Target& target, std::mt19937_64& random);

}  // namespace hone
