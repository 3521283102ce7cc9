#pragma once

#include "compiler/backends/compile_kernel.h"

/// `compile_kernel` and `list_kernel`, for a GPU.
namespace hone::gpu {

CompiledKernel compile(const Kernel& kernel, const Schedule& schedule, const Target& target,
                       const std::string& symbol);

/// OpenCL C stands for both the LLVM IR and the assembly, since its driver does the rest.
std::string list(const Kernel& kernel, const Schedule& schedule, const Target& target,
                 const std::string& symbol, Listing listing);

}  // namespace hone::gpu
