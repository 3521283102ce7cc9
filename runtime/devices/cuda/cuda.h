#pragma once

#include <memory>

#include "runtime/devices/gpu/device.h"

namespace hone::gpu {

/// Numbers devices as NVIDIA's driver does.
/// Throws `InputError` when the driver or the device is missing.
std::unique_ptr<Device> open_cuda(int number);

}  // namespace hone::gpu
