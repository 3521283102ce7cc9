#pragma once

#include <vector>

#include "compiler/backends/probes.h"
#include "runtime/target/target.h"

namespace hone::gpu {

/// One for each row of the table that the GPU has.
std::vector<InstructionProbe> probes_of_instructions(const Gpu& gpu);

}  // namespace hone::gpu
