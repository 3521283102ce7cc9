#include "runtime/devices/table.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <map>
#include <mutex>

#include "runtime/base/error.h"
#include "runtime/devices/cuda/cuda.h"
#include "runtime/devices/opencl/opencl.h"

namespace hone::gpu {
namespace {

struct Api {
  std::string_view name;
  std::unique_ptr<Device> (*open)(int number);
  int chosen = 0;
};

/// A row for each folder beside this file that implements `Device`.
std::array apis{
    Api{"cuda", open_cuda},
    Api{"opencl", open_opencl},
};
std::mutex apis_mutex;
std::atomic<bool> is_any_open = false;

Api* find_api(std::string_view device) {
  const auto found = std::ranges::find(apis, device.substr(0, device.find(':')), &Api::name);
  return found == apis.end() ? nullptr : &*found;
}

[[noreturn]] void refuse(std::string_view name) {
  std::string examples = "cpu";
  for (const Api& api : apis)
    examples += fmt::format("{}{}:0", &api == &apis.back() ? " or " : ", ", api.name);
  throw InputError("unknown device {}; name one as {}", name, examples);
}

}  // namespace

bool is_device_name(std::string_view name) { return find_api(name) != nullptr; }

void choose_device(std::string_view name) {
  Api* api = find_api(name);
  if (api == nullptr) refuse(name);
  if (name == api->name) return;
  int number = -1;
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data() + api->name.size() + 1, end, number).ptr != end || number < 0)
    refuse(name);
  const std::lock_guard lock(apis_mutex);
  api->chosen = number;
}

std::string chosen_device(std::string_view api) {
  const Api* found = find_api(api);
  if (found == nullptr) refuse(api);
  const std::lock_guard lock(apis_mutex);
  return fmt::format("{}:{}", found->name, found->chosen);
}

Device& open_device(const std::string& api) {
  const Api* found = find_api(api);
  if (found == nullptr) refuse(api);
  // Never destroyed, since a driver may have shut down by the time that statics are.
  static auto& opened = *new std::map<std::pair<std::string_view, int>, std::unique_ptr<Device>>;
  const std::lock_guard lock(apis_mutex);
  std::unique_ptr<Device>& device = opened[{found->name, found->chosen}];
  if (!device) device = found->open(found->chosen);
  is_any_open = true;
  return *device;
}

bool has_open_device() { return is_any_open; }

}  // namespace hone::gpu
