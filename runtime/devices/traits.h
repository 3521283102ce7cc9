#pragma once

#include <chrono>
#include <string>

#include "runtime/target/target.h"

namespace hone {

namespace gpu {
class Device;
}

/// All that runners and commands may assume about the kind of device that a target's code is for.
struct DeviceTraits {
  /// Code runs on the host's cores. So it takes a number of threads, and follows the host's clock.
  bool uses_host_cores = false;
  /// Code runs through a driver, which opens files of its own and does not survive a fork.
  bool has_driver = false;
  /// A shorter timing would show the clock, the scheduler or the submission more than the code.
  std::chrono::duration<double> shortest_sample{};
};

DeviceTraits traits_of(const Target& target);

/// The device of this machine that a target's code is for: "cpu", a GPU's API or a plug-in.
std::string device_for(const Target& target);

/// That device if it has memory of its own, and otherwise null. Throws as `gpu::open_device` does.
gpu::Device* open_device_with_memory(const Target& target);

}  // namespace hone
