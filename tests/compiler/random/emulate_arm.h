#pragma once

#include <string>
#include <vector>

#include "runtime/base/tensor.h"
#include "runtime/devices/cpu/kernel_abi.h"

namespace hone {

/// Whether the build found QEMU and a compiler for Arm.
bool can_emulate_arm();

/// Calls the kernel `tested` of a code image for Arm, which writes its outputs among `buffers`.
KernelStatus emulate_arm(const std::string& image, const std::vector<Tensor>& buffers,
                         const std::vector<int64_t>& sizes);

}  // namespace hone
