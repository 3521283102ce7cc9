#pragma once

#include <mutex>
#include <optional>

#include "runtime/devices/vulkan/context.h"
#include "runtime/devices/vulkan/shaders.h"

namespace hone::gpu::vulkan {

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

/// What a `gpu::Function` points to. A driver may take seconds to compile a shader, and most of a
/// module's size variants never run.
class LazyPipeline {
 public:
  LazyPipeline(const Context& context, Shader shader)
      : context_(&context), shader_(std::move(shader)) {}

  const Pipeline& get() const {
    const std::lock_guard lock(mutex_);
    return pipeline_ ? *pipeline_ : pipeline_.emplace(*context_, shader_);
  }

 private:
  const Context* context_;
  Shader shader_;
  mutable std::mutex mutex_;
  mutable std::optional<Pipeline> pipeline_;
};

constexpr VkDescriptorType type_of_binding(uint32_t binding) {
  return binding == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

}  // namespace hone::gpu::vulkan
