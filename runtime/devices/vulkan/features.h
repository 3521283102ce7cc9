#pragma once

#include <vector>

#include "runtime/devices/vulkan/vulkan_calls.h"
#include "runtime/target/target.h"

namespace hone::gpu::vulkan {

/// What a device has of all that generated code can use.
class Features {
 public:
  explicit Features(VkPhysicalDevice physical);

  const VkPhysicalDeviceLimits& limits() const { return limits_; }
  const Target& target() const { return target_; }

  /// Turns them all on.
  VkDevice open(uint32_t queue_family) const;

 private:
  VkPhysicalDevice physical_;
  VkPhysicalDeviceLimits limits_{};
  Target target_;
  std::vector<const char*> extensions_;
};

}  // namespace hone::gpu::vulkan
