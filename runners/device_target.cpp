#include "runners/device_target.h"

#include "runners/trial/fork_server.h"
#include "runners/trial/worker.h"
#include "runtime/base/error.h"
#include "runtime/devices/plugin/plugin.h"
#include "runtime/devices/table.h"
#include "runtime/target/identity.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

void describe_gpu(Channel& parent) {
  std::string device;
  parent.read(device);
  try {
    parent.write(true, to_json(gpu::open_device(device).target()));
  } catch (const Error& error) {
    parent.write(false, std::string(error.what()));
  }
}

}  // namespace

Target choose_target(const std::string& device) {
  if (device == "cpu") return host_target();
  if (const std::optional<Plugin> plugin = Plugin::find(device);
      plugin && !gpu::is_device_name(device))
    return target_with(*plugin);
  gpu::choose_device(device);
  if (spawns_workers()) return gpu::open_device(device).target();
  if (gpu::has_open_device()) {
    throw InputError(
        "this process has used a GPU, so the workers that it forks cannot; tune first, or through "
        "`hone runner --device {}`",
        device);
  }
  ForkServer server(describe_gpu);
  const std::unique_ptr<Channel> child = server.start_worker();
  bool found = false;
  std::string answer;
  try {
    child->write(device);
    child->read(found, answer);
  } catch (const ChannelClosed&) {
    throw Error("the driver of {} crashed as it started", device);
  }
  if (!found) throw InputError("{}", answer);
  return parse_target(answer);
}

bool is_part_of(const Target& target, const Target& device, int most_threads) {
  Target part = device;
  part.features = target.features;
  part.threads = target.threads;
  return can_run(device, target) && identity_of(part) == identity_of(target) &&
         target.threads <= std::max(device.threads, most_threads);
}

}  // namespace hone
