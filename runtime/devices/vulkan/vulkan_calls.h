#pragma once

#include <vulkan/vulkan_core.h>

#include <vector>

#include "runtime/base/out_of_memory.h"
#include "runtime/devices/gpu/driver.h"

/// The part of Vulkan 1.1 that Hone uses, all of which the loader exports.
namespace hone::gpu::vulkan {

[[noreturn]] inline void fail(const char* function, int status) {
  if (status == VK_ERROR_OUT_OF_DEVICE_MEMORY || status == VK_ERROR_OUT_OF_HOST_MEMORY)
    throw OutOfMemory(function);
  throw Error(
      "{} failed with Vulkan error {}{}", function, status,
      status == VK_ERROR_DEVICE_LOST ? ": the device is lost, as after a fault or a hang" : "");
}

#define HONE_CHECKED(name) \
  DriverCall<fail, decltype(::name)> name { #name }
#define HONE_CALL(name) PFN_##name name = find_in_driver<decltype(::name)>(#name)

struct Calls {
  HONE_CHECKED(vkCreateInstance);
  HONE_CHECKED(vkEnumeratePhysicalDevices);
  HONE_CHECKED(vkEnumerateDeviceExtensionProperties);
  HONE_CHECKED(vkCreateDevice);
  HONE_CHECKED(vkCreateBuffer);
  HONE_CHECKED(vkAllocateMemory);
  HONE_CHECKED(vkBindBufferMemory);
  HONE_CHECKED(vkMapMemory);
  HONE_CHECKED(vkCreateShaderModule);
  HONE_CHECKED(vkCreateDescriptorSetLayout);
  HONE_CHECKED(vkCreatePipelineLayout);
  HONE_CHECKED(vkCreateComputePipelines);
  HONE_CHECKED(vkCreateDescriptorPool);
  HONE_CHECKED(vkAllocateDescriptorSets);
  HONE_CHECKED(vkCreateCommandPool);
  HONE_CHECKED(vkAllocateCommandBuffers);
  HONE_CHECKED(vkBeginCommandBuffer);
  HONE_CHECKED(vkEndCommandBuffer);
  HONE_CHECKED(vkCreateQueryPool);
  HONE_CHECKED(vkGetQueryPoolResults);
  HONE_CHECKED(vkCreateFence);
  HONE_CHECKED(vkWaitForFences);
  HONE_CHECKED(vkQueueSubmit);

  HONE_CALL(vkGetPhysicalDeviceProperties);
  HONE_CALL(vkGetPhysicalDeviceProperties2);
  HONE_CALL(vkGetPhysicalDeviceFeatures2);
  HONE_CALL(vkGetPhysicalDeviceMemoryProperties);
  HONE_CALL(vkGetPhysicalDeviceQueueFamilyProperties);
  HONE_CALL(vkGetDeviceQueue);
  HONE_CALL(vkGetBufferMemoryRequirements);
  HONE_CALL(vkUpdateDescriptorSets);
  HONE_CALL(vkCmdBindPipeline);
  HONE_CALL(vkCmdBindDescriptorSets);
  HONE_CALL(vkCmdPushConstants);
  HONE_CALL(vkCmdDispatch);
  HONE_CALL(vkCmdCopyBuffer);
  HONE_CALL(vkCmdPipelineBarrier);
  HONE_CALL(vkCmdResetQueryPool);
  HONE_CALL(vkCmdWriteTimestamp);
  HONE_CALL(vkFreeMemory);
  HONE_CALL(vkDestroyBuffer);
  HONE_CALL(vkDestroyShaderModule);
  HONE_CALL(vkDestroyDescriptorSetLayout);
  HONE_CALL(vkDestroyPipelineLayout);
  HONE_CALL(vkDestroyPipeline);
  HONE_CALL(vkDestroyDescriptorPool);
  HONE_CALL(vkDestroyCommandPool);
  HONE_CALL(vkDestroyQueryPool);
  HONE_CALL(vkDestroyFence);
};

#undef HONE_CHECKED
#undef HONE_CALL

inline const Calls& driver() {
  static const Calls calls = [] {
    load_driver("libvulkan.so.1", "install Vulkan's loader, and the driver of the GPU's maker");
    return Calls();
  }();
  return calls;
}

/// For the functions that are called once for a count, and again for the items.
template <typename Item>
std::vector<Item> ask_list(const auto& call, auto... subject) {
  uint32_t count = 0;
  call(subject..., &count, nullptr);
  std::vector<Item> items(count);
  call(subject..., &count, items.data());
  return items;
}

}  // namespace hone::gpu::vulkan
