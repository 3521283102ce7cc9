#pragma once

#include <dlpack/dlpack.h>

#include <string>
#include <string_view>

#include "runtime/devices/gpu/device.h"

/// Devices by name. A name is an API's, such as "cuda", or that with a number, such as "cuda:1".
namespace hone::gpu {

/// Whether the name is an API's, or starts with one and a colon.
bool is_device_name(std::string_view name);

/// Makes "cuda:1" the device that "cuda" means in this process and those that it forks. It loads no
/// driver. Throws `InputError` for a name that is malformed.
void choose_device(std::string_view name);

/// The name with its number, such as "cuda:1", of the device that an API means.
std::string chosen_device(std::string_view api);

/// A name without a number means the API's chosen device, by default its first. The device stays
/// open until the process ends. No driver works in a process that was forked after this. Throws
/// `InputError` when the driver or the device is missing.
Device& open_device(const std::string& name);

/// What DLPack calls a device that `open_device` gave.
DLDevice dlpack_device_of(const Device& device);

/// Whether `open_device` has succeeded in this process.
bool has_open_device();

}  // namespace hone::gpu
