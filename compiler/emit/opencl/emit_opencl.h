#pragma once

#include <string>

#include "compiler/loops/loop_ir.h"

namespace hone::gpu {

/// OpenCL C 1.2, with a function for each launch. It takes each buffer as an allocation and an
/// offset in bytes.
std::string emit_opencl(const LoopKernel& kernel, const std::string& symbol);

}  // namespace hone::gpu
