#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <type_traits>
#include <vector>

#include "runtime/devices/gpu/device.h"
#include "runtime/devices/vulkan/vulkan_calls.h"

namespace hone::gpu::vulkan {

/// Destroys a handle, such as a `VkFence`, when its last copy goes.
template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// An open device, with its one queue and its buffers. Any thread may use it.
class Context {
 public:
  enum class Place : uint8_t { device, host };

  explicit Context(VkPhysicalDevice physical);

  VkDevice device() const { return device_; }
  const Target& target() const { return target_; }
  const VkPhysicalDeviceLimits& limits() const { return limits_; }
  uint32_t queue_family() const { return queue_family_; }
  bool has_timestamps() const { return timestamp_bits_ > 0; }
  /// Between two timestamps.
  double nanoseconds(uint64_t start, uint64_t end) const;

  template <typename Handle>
  Owned<Handle> create(const auto& call,
                       void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                       const auto& info) const {
    Handle handle = nullptr;
    call(device_, &info, nullptr, &handle);
    return {handle, [device = device_, destroy](Handle ended) { destroy(device, ended, nullptr); }};
  }

  /// No two allocations ever have one address, so commands that were recorded for a freed one are
  /// never taken for another's.
  MappedMemory allocate(int64_t bytes, Place place);
  VkBuffer buffer_at(Address address);

  /// Submits each on its own, and waits for them all.
  void submit(const std::vector<VkCommandBuffer>& parts);

 private:
  uint32_t memory_type(uint32_t allowed, Place place) const;

  VkPhysicalDevice physical_;
  VkPhysicalDeviceLimits limits_{};
  Target target_;
  uint32_t queue_family_ = 0;
  uint32_t timestamp_bits_ = 0;
  VkDevice device_ = nullptr;
  VkQueue queue_ = nullptr;

  std::mutex mutex_;  ///< For the queue, and for what follows.
  std::map<uint64_t, VkBuffer> buffers_;
  uint64_t allocations_ = 0;
};

}  // namespace hone::gpu::vulkan
