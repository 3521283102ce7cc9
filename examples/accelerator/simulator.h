// What the instructions compute.
#pragma once

#include <hone/plugin.h>

#include <span>

#include "queues.h"

namespace npu {

/// Runs the program on the host's buffers. Throws as `play_queues` does, before it writes anything.
Timeline simulate(const Program& program, std::span<const hone_buffer> buffers);

}  // namespace npu
