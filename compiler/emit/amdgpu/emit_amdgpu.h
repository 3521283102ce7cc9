#pragma once

#include <string>

#include "compiler/emit/llvm/emit_native.h"
#include "compiler/loops/loop_ir.h"
#include "runtime/target/target.h"

namespace hone::gpu {

/// For an AMD GPU, with a function for each launch. Its object is linked, as HIP loads it.
std::string emit_amdgpu(const LoopKernel& kernel, const Gpu& gpu, const std::string& symbol,
                        NativeFormat format);

}  // namespace hone::gpu
