#include "compiler/emit/spirv/emit_spirv.h"

#include <fmt/format.h>
#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <mutex>
#include <spirv_cross/spirv_msl.hpp>

#include "compiler/emit/spirv/emit_glsl.h"
#include "compiler/emit/spirv/glsl_values.h"
#include "compiler/loops/gpu_launch.h"
#include "runtime/base/error.h"
#include "runtime/devices/vulkan/shaders.h"

namespace hone::gpu {
namespace {

vulkan::Shader compile(const LoopKernel& kernel, const Phase& launch, const Gpu& gpu) {
  static std::once_flag started;
  std::call_once(started, glslang::InitializeProcess);
  GlslShader written = emit_glsl(kernel, launch, gpu);
  const std::string source = glsl::preamble(gpu) + written.text;
  const char* text = source.c_str();
  constexpr int glsl_version = 450;
  constexpr auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  glslang::TShader shader(EShLangCompute);
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
  glslang::TProgram program;
  program.addShader(&shader);
  if (!shader.parse(GetDefaultResources(), glsl_version, false, rules) || !program.link(rules))
    throw BrokenInvariant(
        fmt::format("glslang refused a kernel: {}{}", shader.getInfoLog(), program.getInfoLog()));
  vulkan::Shader compiled{std::move(written.bindings), written.alarm};
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), compiled.spirv);
  return compiled;
}

}  // namespace

std::string emit_spirv(const LoopKernel& kernel, const Gpu& gpu) {
  std::vector<vulkan::Shader> shaders;
  for (const Phase& launch : kernel.phases) shaders.push_back(compile(kernel, launch, gpu));
  return vulkan::pack(shaders);
}

std::string list_glsl(const LoopKernel& kernel, const Gpu& gpu) {
  std::string text = glsl::preamble(gpu);
  for (size_t i = 0; i < kernel.phases.size(); ++i)
    text += fmt::format("\n// Launch {}\n{}", i, emit_glsl(kernel, kernel.phases[i], gpu).text);
  return text;
}

std::string list_metal(const LoopKernel& kernel, const Gpu& gpu, const std::string& symbol) {
  std::string text;
  for (size_t i = 0; i < kernel.phases.size(); ++i) {
    const Phase& launch = kernel.phases[i];
    spirv_cross::CompilerMSL translator(compile(kernel, launch, gpu).spirv);
    spirv_cross::CompilerMSL::Options options;
    options.set_msl_version(2, 1);
    translator.set_msl_options(options);
    translator.rename_entry_point("main", entry_name(symbol, i), spv::ExecutionModelGLCompute);
    text += fmt::format("// Launch {}, in groups of {} threads\n{}", i,
                        launch.block.value().threads, translator.compile());
  }
  return text;
}

}  // namespace hone::gpu
