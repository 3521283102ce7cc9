#include "runtime/devices/vulkan/context.h"

#include <algorithm>
#include <array>

#include "runtime/devices/vulkan/features.h"

namespace hone::gpu::vulkan {

Context::Context(VkPhysicalDevice physical) : physical_(physical) {
  const Features features(physical);
  limits_ = features.limits();
  target_ = features.target();
  const auto families = ask_list<VkQueueFamilyProperties>(
      driver().vkGetPhysicalDeviceQueueFamilyProperties, physical);
  // A kernel's driver gives long work more time on a queue that draws nothing.
  const auto family =
      std::ranges::max_element(families, {}, [](const VkQueueFamilyProperties& each) {
        return std::array{(each.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0,
                          each.timestampValidBits > 0,
                          (each.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0};
      });
  if (family == families.end() || (family->queueFlags & VK_QUEUE_COMPUTE_BIT) == 0)
    throw InputError("{} has no queue that computes", target_.gpu.value().name);
  queue_family_ = static_cast<uint32_t>(family - families.begin());
  timestamp_bits_ = family->timestampValidBits;
  device_ = features.open(queue_family_);
  driver().vkGetDeviceQueue(device_, queue_family_, 0, &queue_);
}

double Context::nanoseconds(uint64_t start, uint64_t end) const {
  const uint64_t ticks = (end - start) & (UINT64_MAX >> (64 - timestamp_bits_));
  return static_cast<double>(ticks) * limits_.timestampPeriod;
}

/// Vulkan promises a type with the needed properties. The host reads uncached memory slowly.
uint32_t Context::memory_type(uint32_t allowed, Place place) const {
  constexpr VkMemoryPropertyFlags mapped =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkPhysicalDeviceMemoryProperties memory{};
  driver().vkGetPhysicalDeviceMemoryProperties(physical_, &memory);
  for (const VkMemoryPropertyFlags on_host :
       {mapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, mapped}) {
    const VkMemoryPropertyFlags wanted =
        place == Place::host ? on_host : VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & wanted) == wanted)
        return type;
    }
  }
  HONE_UNREACHABLE();
}

MappedMemory Context::allocate(int64_t bytes, Place place) {
  const Owned<VkBuffer> buffer =
      create(driver().vkCreateBuffer, driver().vkDestroyBuffer,
             VkBufferCreateInfo{
                 .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                 .size = static_cast<VkDeviceSize>(padded(bytes)),
                 .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                          VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT});
  VkMemoryRequirements needs{};
  driver().vkGetBufferMemoryRequirements(device_, buffer.get(), &needs);
  const Owned<VkDeviceMemory> memory =
      create(driver().vkAllocateMemory, driver().vkFreeMemory,
             VkMemoryAllocateInfo{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                  .allocationSize = needs.size,
                                  .memoryTypeIndex = memory_type(needs.memoryTypeBits, place)});
  driver().vkBindBufferMemory(device_, buffer.get(), memory.get(), 0);
  void* on_host = nullptr;
  if (place == Place::host)
    driver().vkMapMemory(device_, memory.get(), 0, VK_WHOLE_SIZE, 0, &on_host);

  const std::lock_guard lock(mutex_);
  const uint64_t number = ++allocations_;
  buffers_.emplace(number, buffer.get());
  const auto forget = [this, number, buffer, memory](void*) {
    const std::lock_guard ending(mutex_);
    buffers_.erase(number);
  };
  return {{{number}, {buffer.get(), forget}}, static_cast<std::byte*>(on_host)};
}

VkBuffer Context::buffer_at(Address address) {
  const std::lock_guard lock(mutex_);
  return buffers_.at(address.allocation);
}

void Context::submit(const std::vector<VkCommandBuffer>& parts) {
  const Owned<VkFence> owner = create(driver().vkCreateFence, driver().vkDestroyFence,
                                      VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO});
  VkFence fence = owner.get();
  for (const VkCommandBuffer& part : parts) {
    const VkSubmitInfo work{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &part};
    const std::lock_guard lock(mutex_);
    driver().vkQueueSubmit(queue_, 1, &work, &part == &parts.back() ? fence : nullptr);
  }
  driver().vkWaitForFences(device_, 1, &fence, VK_TRUE, UINT64_MAX);
}

}  // namespace hone::gpu::vulkan
