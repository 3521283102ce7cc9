#include "runtime/devices/traits.h"

#include "runtime/devices/table.h"

namespace hone {

DeviceTraits traits_of(const Target& target) {
  if (target.gpu) return {.has_driver = true, .shortest_sample = std::chrono::milliseconds(1)};
  return {.uses_host_cores = true,
          .has_driver = target.accelerator && target.accelerator->has_driver,
          .shortest_sample = std::chrono::microseconds(100)};
}

std::string device_for(const Target& target) {
  if (target.accelerator) return target.accelerator->plugin;
  return target.gpu ? target.gpu->api : "cpu";
}

gpu::Device* open_device_with_memory(const Target& target) {
  return target.gpu ? &gpu::open_device(target.gpu->api) : nullptr;
}

}  // namespace hone
