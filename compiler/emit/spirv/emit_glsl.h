#pragma once

#include <string>
#include <vector>

#include "compiler/loops/loop_ir.h"
#include "runtime/target/target.h"

namespace hone::gpu {

struct GlslShader {
  std::vector<uint32_t> bindings;  ///< As runtime/devices/vulkan/shaders.h has them.
  uint32_t alarm = 0;
  std::string text;  ///< It follows `glsl::preamble`.
};

/// One launch, in only those optional features that the GPU has. Throws `InputError` if it writes
/// more tensors than can be bound.
GlslShader emit_glsl(const LoopKernel& kernel, const Phase& launch, const Gpu& gpu);

}  // namespace hone::gpu
