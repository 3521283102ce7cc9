#pragma once

#include <dlfcn.h>

#include <string_view>

#include "runtime/base/error.h"

/// Calling a driver that is loaded at run time, so that Hone builds and runs without it.
namespace hone::gpu {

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
template <void (*fail)(const char* function, int status), typename Signature>
struct DriverCall;

template <void (*fail)(const char* function, int status), typename Status, typename... Args>
struct DriverCall<fail, Status(Args...)> {
  explicit DriverCall(const char* symbol)
      : name(symbol), unchecked(find_in_driver<Status(Args...)>(symbol)) {}

  void operator()(Args... args) const {
    if (const int status = unchecked(args...); status != 0) fail(name, status);
  }

  const char* name;
  /// For callers that read the status, and for destructors, which have nobody to tell.
  Status (*unchecked)(Args...);
};

}  // namespace hone::gpu
