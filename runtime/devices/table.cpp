#include "runtime/devices/table.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/base/error.h"
#include "runtime/devices/cuda/cuda.h"
#include "runtime/devices/hip/hip.h"
#include "runtime/devices/opencl/opencl.h"
#include "runtime/devices/vulkan/vulkan.h"

namespace hone::gpu {
namespace {

struct Api {
  std::string_view name;
  std::unique_ptr<Device> (*open)(int number);
  DLDeviceType dlpack_type;
  int chosen = 0;
};

/// A row for each folder beside this file that implements `Device`.
std::array apis{
    Api{"cuda", open_cuda, kDLCUDA},
    Api{"opencl", open_opencl, kDLOpenCL},
    Api{"vulkan", open_vulkan, kDLVulkan},
    Api{"hip", open_hip, kDLROCM},
};
std::mutex apis_mutex;
std::atomic<bool> is_any_open = false;

Api* find_api(std::string_view device) {
  const auto found = std::ranges::find(apis, device.substr(0, device.find(':')), &Api::name);
  return found == apis.end() ? nullptr : &*found;
}

[[noreturn]] void refuse(std::string_view name) {
  if (name == "metal") throw InputError("Hone cannot run Metal; `hone show` prints its source");
  std::string examples = "cpu";
  for (const Api& api : apis)
    examples += fmt::format("{}{}:0", &api == &apis.back() ? " or " : ", ", api.name);
  throw InputError("unknown device {}; name one as {}, or load its --plugin", name, examples);
}

struct ParsedName {
  Api* api;
  std::optional<int> number;
};

ParsedName parse(std::string_view name) {
  Api* api = find_api(name);
  if (api == nullptr) refuse(name);
  if (name == api->name) return {api};
  int number = -1;
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data() + api->name.size() + 1, end, number).ptr != end || number < 0)
    refuse(name);
  return {api, number};
}

/// Never destroyed, since a driver may have shut down by the time that statics are.
auto& opened_devices() {
  static auto& opened = *new std::map<std::pair<const Api*, int>, std::unique_ptr<Device>>;
  return opened;
}

}  // namespace

bool is_device_name(std::string_view name) { return find_api(name) != nullptr; }

void choose_device(std::string_view name) {
  const auto [api, number] = parse(name);
  const std::lock_guard lock(apis_mutex);
  api->chosen = number.value_or(api->chosen);
}

std::string chosen_device(std::string_view api) {
  const Api* found = find_api(api);
  if (found == nullptr) refuse(api);
  const std::lock_guard lock(apis_mutex);
  return fmt::format("{}:{}", found->name, found->chosen);
}

Device& open_device(const std::string& name) {
  const auto [api, given] = parse(name);
  const std::lock_guard lock(apis_mutex);
  const int number = given.value_or(api->chosen);
  std::unique_ptr<Device>& device = opened_devices()[{api, number}];
  if (!device) device = api->open(number);
  is_any_open = true;
  return *device;
}

DLDevice dlpack_device_of(const Device& device) {
  const std::lock_guard lock(apis_mutex);
  for (const auto& [place, opened] : opened_devices()) {
    if (opened.get() == &device) return {place.first->dlpack_type, place.second};
  }
  HONE_UNREACHABLE();
}

bool has_open_device() { return is_any_open; }

}  // namespace hone::gpu
