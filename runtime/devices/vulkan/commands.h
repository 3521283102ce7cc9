#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "runtime/devices/vulkan/pipeline.h"

namespace hone::gpu::vulkan {

/// A command buffer. Each command sees all that earlier ones wrote, and the host sees the last's.
class Commands {
 public:
  explicit Commands(Context& context);

  VkCommandBuffer handle() const { return handle_; }

  /// Replaces the commands by those that `add` adds.
  void record(const std::function<void()>& add) const;
  void barrier() const;
  void copy(Address to, Address from, int64_t bytes) const;

 private:
  Context* context_;
  Owned<VkCommandPool> pool_;
  VkCommandBuffer handle_ = nullptr;
};

/// Memory for the buffers that have one binding between them. A queue's recordings share it.
struct Gathering {
  Memory memory;
  int64_t bytes = 0;
};

/// Launches that are recorded once, and run any number of times.
class Recording {
 public:
  Recording(Context& context, std::vector<Launch> launches, Gathering& gathering);

  const std::vector<Launch>& launches() const { return launches_; }

  /// Waits for them, and returns their time by the device's timestamps, or else the host's clock.
  std::chrono::nanoseconds run() const;

 private:
  void allocate(Gathering& gathering);
  /// Its words go to `arguments_` from `offset` on.
  void add(const Commands& part, const Launch& launch, int64_t offset) const;
  VkDescriptorSet describe(const Pipeline& pipeline,
                           const std::vector<VkDescriptorBufferInfo>& ranges) const;

  Context* context_;
  std::vector<Launch> launches_;
  std::vector<Commands> parts_;
  Owned<VkQueryPool> timestamps_;
  Owned<VkDescriptorPool> descriptors_;
  MappedMemory arguments_;
  MappedMemory alarm_;
  Memory gathered_;
};

}  // namespace hone::gpu::vulkan
