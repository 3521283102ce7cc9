#pragma once

#include <memory>

#include "runtime/devices/gpu/device.h"

namespace hone::gpu {

/// Numbers the devices that have Vulkan 1.1, GPUs first.
/// Throws `InputError` when the driver or the device is missing.
std::unique_ptr<Device> open_vulkan(int number);

}  // namespace hone::gpu
