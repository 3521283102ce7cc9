#pragma once

#include <memory>

#include "runtime/devices/gpu/device.h"

namespace hone::gpu {

/// Numbers the devices of all platforms, GPUs first.
/// Throws `InputError` when the driver or the device is missing.
std::unique_ptr<Device> open_opencl(int number);

}  // namespace hone::gpu
