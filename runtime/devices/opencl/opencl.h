#pragma once

#include <memory>
#include <string_view>

#include "runtime/devices/gpu/device.h"

namespace hone::gpu {

/// Code that names this macro is compiled a second time, where `HONE_TYPE_OF_0` and so on are the
/// types that its kernel's arguments have or point to.
inline constexpr std::string_view opencl_type_macro = "HONE_TYPE_OF_";

/// Numbers the devices of all platforms, GPUs first.
/// Throws `InputError` when the driver or the device is missing.
std::unique_ptr<Device> open_opencl(int number);

}  // namespace hone::gpu
