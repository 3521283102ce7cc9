#pragma once

#include "compiler/backends/backend.h"

namespace hone::gpu {

/// CUDA and OpenCL. A kernel becomes source for the driver, with a list of launches. In a listing,
/// OpenCL C stands for both the LLVM IR and the assembly.
const Backend& backend();

}  // namespace hone::gpu
