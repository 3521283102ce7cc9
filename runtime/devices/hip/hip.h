#pragma once

#include <memory>

#include "runtime/devices/gpu/device.h"

namespace hone::gpu {

/// Throws `InputError` when the driver or the device is missing.
std::unique_ptr<Device> open_hip(int number);

}  // namespace hone::gpu
