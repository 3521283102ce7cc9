#include "runtime/devices/vulkan/features.h"

#include <algorithm>
#include <string_view>

#include "runtime/target/cpu.h"

namespace hone::gpu::vulkan {
namespace {

/// A driver may fail to build a larger block of a large register tile.
constexpr uint32_t safe_threads = 256;
constexpr uint32_t most_bindings = 64;

// Vulkan does not tell these. They are round figures, for the analytic model.
constexpr int units_of_a_card = 40;
constexpr int units_of_any_other = 4;
constexpr int64_t l2_bytes_of_a_unit = 128 << 10;

}  // namespace

Features::Features(VkPhysicalDevice physical) : physical_(physical) {
  const auto offered = ask_list<VkExtensionProperties>(
      driver().vkEnumerateDeviceExtensionProperties, physical, nullptr);
  const auto takes = [&](const char* name) {
    const auto is_it = [&](const auto& each) {
      return std::string_view(each.extensionName) == name;
    };
    if (std::ranges::none_of(offered, is_it)) return false;
    extensions_.push_back(name);
    return true;
  };
  VkPhysicalDevice8BitStorageFeatures bytes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES};
  VkPhysicalDevice16BitStorageFeatures halves{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
      takes(VK_KHR_8BIT_STORAGE_EXTENSION_NAME) ? &bytes : nullptr};
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &halves};
  driver().vkGetPhysicalDeviceFeatures2(physical, &features);

  VkPhysicalDeviceFloatControlsProperties floats{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceSubgroupProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES,
      takes(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME) ? &floats : nullptr};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
  driver().vkGetPhysicalDeviceProperties2(physical, &all);
  limits_ = all.properties.limits;

  const bool has_f64 = features.features.shaderFloat64 != 0;
  const int units = all.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                        ? units_of_a_card
                        : units_of_any_other;
  target_ = {
      .triple = std::string(host_triple()),
      .l2_bytes = units * l2_bytes_of_a_unit,
      .gpu = Gpu{
          .api = "vulkan",
          .name = all.properties.deviceName,
          .units = units,
          .warp = static_cast<int>(subgroups.subgroupSize),
          .block_threads =
              static_cast<int>(std::min({safe_threads, limits_.maxComputeWorkGroupInvocations,
                                         limits_.maxComputeWorkGroupSize[0]})),
          .shared_bytes = limits_.maxComputeSharedMemorySize,
          .has_f64 = has_f64,
          .has_i64 = features.features.shaderInt64 != 0,
          .has_8_bit_storage = bytes.storageBuffer8BitAccess != 0,
          .has_16_bit_storage = halves.storageBuffer16BitAccess != 0,
          .has_float_controls = floats.shaderSignedZeroInfNanPreserveFloat32 != 0 &&
                                (!has_f64 || floats.shaderSignedZeroInfNanPreserveFloat64 != 0),
          .bindings =
              static_cast<int>(std::min({most_bindings, limits_.maxPerStageDescriptorStorageBuffers,
                                         limits_.maxDescriptorSetStorageBuffers}))}};
  Gpu& gpu = *target_.gpu;
  gpu.cuts_loops = gpu.name.starts_with("llvmpipe");
  if (gpu.cuts_loops) --gpu.bindings;  // For the alarm.
}

VkDevice Features::open(uint32_t queue_family) const {
  const Gpu& gpu = target_.gpu.value();
  VkPhysicalDevice8BitStorageFeatures bytes{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES,
      .storageBuffer8BitAccess = VK_TRUE};
  const VkPhysicalDevice16BitStorageFeatures halves{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
      .pNext = gpu.has_8_bit_storage ? &bytes : nullptr,
      .storageBuffer16BitAccess = gpu.has_16_bit_storage};
  const VkPhysicalDeviceFeatures core{.shaderFloat64 = gpu.has_f64, .shaderInt64 = gpu.has_i64};
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &halves,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions_.size()),
                                .ppEnabledExtensionNames = extensions_.data(),
                                .pEnabledFeatures = &core};
  VkDevice device = nullptr;
  driver().vkCreateDevice(physical_, &info, nullptr, &device);
  return device;
}

}  // namespace hone::gpu::vulkan
