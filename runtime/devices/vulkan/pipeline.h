#pragma once

#include "runtime/devices/vulkan/context.h"
#include "runtime/devices/vulkan/shaders.h"

namespace hone::gpu::vulkan {

/// What a `gpu::Function` points to.
struct Pipeline {
  /// Throws `CodeRejected`.
  Pipeline(const Context& context, const Shader& shader);

  std::vector<uint32_t> bindings;
  uint32_t alarm;
  uint32_t last_binding;
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> pipeline;
};

constexpr VkDescriptorType type_of_binding(uint32_t binding) {
  return binding == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

}  // namespace hone::gpu::vulkan
