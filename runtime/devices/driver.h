#pragma once

#include <dlfcn.h>

#include <memory>
#include <string_view>

#include "runtime/base/error.h"
#include "runtime/devices/device.h"

/// What the drivers share. Their libraries are loaded at run time, and their functions are declared
/// here, so that building Hone needs neither.
namespace hone::gpu {

/// These throw `InputError` when the driver or the device is missing.
std::unique_ptr<Device> open_cuda(int number);
std::unique_ptr<Device> open_opencl(int number);

/// Whether `open_device` has succeeded in this process.
bool has_open_device();

/// Loads a driver for good. Its symbols become global, so a preloaded tool can stand in for them.
inline void load_driver(const char* file, std::string_view advice) {
  if (dlopen(file, RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw InputError("cannot load the GPU's driver ({}); {}", dlerror(), advice);
}

template <typename Signature>
Signature* find_in_driver(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr) throw InputError("the GPU's driver is too old: it has no {}", name);
  return reinterpret_cast<Signature*>(address);
}

/// A driver's function that returns a status, which is 0 for success. `fail` throws for any other.
template <void (*fail)(const char* function, int status), typename... Args>
struct DriverCall {
  explicit DriverCall(const char* symbol)
      : name(symbol), unchecked(find_in_driver<int(Args...)>(symbol)) {}

  void operator()(Args... args) const {
    if (const int status = unchecked(args...); status != 0) fail(name, status);
  }

  const char* name;
  /// For callers that read the status, and for destructors, which have nobody to tell.
  int (*unchecked)(Args...);
};

}  // namespace hone::gpu
