#pragma once

#include <string>
#include <vector>

#include "runtime/target/target.h"

namespace hone {

/// The CPUs that `described_target` takes for this triple.
std::vector<std::string> known_cpus(const std::string& triple);

/// The target with the instructions that LLVM lists for `cpu`. LLVM knows neither a chip's caches
/// nor its cores, so those are modest guesses. An NVIDIA GPU, such as "sm_90", may stand in place
/// of the CPU. Throws `InputError` for an unknown triple or CPU.
Target described_target(const std::string& triple, const std::string& cpu);

/// A GPU of Apple's. Its kernels can be listed, but not compiled.
Target metal_target();

/// Throws `InputError` unless Hone knows the target's triple and all of its features.
void require_supported(const Target& target);

}  // namespace hone
