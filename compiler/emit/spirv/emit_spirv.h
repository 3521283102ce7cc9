#pragma once

#include <string>

#include "compiler/loops/loop_ir.h"
#include "runtime/target/target.h"

/// Each launch is written in GLSL, which glslang compiles to SPIR-V.
namespace hone::gpu {

/// As runtime/devices/vulkan/shaders.h describes it.
std::string emit_spirv(const LoopKernel& kernel, const Gpu& gpu);

/// The GLSL, with its preamble only once.
std::string list_glsl(const LoopKernel& kernel, const Gpu& gpu);

/// Metal's shading language, which SPIRV-Cross translates from the SPIR-V. Each launch is a file.
std::string list_metal(const LoopKernel& kernel, const Gpu& gpu, const std::string& symbol);

}  // namespace hone::gpu
