#pragma once

#include <string>

#include "runtime/target.h"

namespace hone {

/// The target of "cpu", or of a GPU such as "cuda:0", which becomes the chosen one of its API. A
/// child process asks the driver, so that workers forked from this one can still use it. Call it
/// before starting any thread. Throws `InputError` when there is no such device.
Target choose_target(const std::string& device);

/// The device of this machine that a target's code is for: "cpu", "cuda" or "opencl".
inline std::string device_for(const Target& target) { return target.gpu ? target.gpu->api : "cpu"; }

/// Whether the target is that device, on all or on some of its threads.
inline bool is_part_of(Target target, const Target& device) {
  const bool fits = target.threads <= device.threads;
  target.threads = device.threads;
  return fits && target == device;
}

}  // namespace hone
