#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// How the runtime and generated SPIR-V agree. Stored modules depend on every line.
///
/// Binding 0 is a uniform block of words: for each of the launch's buffers, how many bytes into its
/// binding it starts, and then the kernel's sizes. The one push constant is the number of the
/// dispatch's first block.
namespace hone::gpu::vulkan {

struct Shader {
  /// For each buffer, from 1 on. Buffers that have the same one are only read, and are copied into
  /// one place for each launch.
  std::vector<uint32_t> bindings;
  /// Unless it is 0, the binding after those, of a word that is set if the driver cut a loop short.
  uint32_t alarm = 0;
  std::vector<uint32_t> spirv;
};

/// A kernel's code is a shader for each launch. Each is its alarm, and its two lists after their
/// lengths.
std::string pack(const std::vector<Shader>& shaders);
std::vector<Shader> unpack(std::string_view code);

}  // namespace hone::gpu::vulkan
