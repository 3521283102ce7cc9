#include "session/remote/target.h"

#include "compiler/backends/cpu/space/prices.h"
#include "compiler/emit/llvm/described_target.h"
#include "database/database.h"
#include "runners/device_target.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/devices/plugin/plugin.h"
#include "runtime/devices/table.h"
#include "runtime/devices/traits.h"
#include "runtime/target/json.h"
#include "session/remote/pools.h"
#include "session/remote/sync.h"
#include "tracker/sync.h"

namespace hone {
namespace {

Target read_target(const std::filesystem::path& path) {
  const std::string text = read_file(path, limits::small_file_bytes);
  try {
    Target target = parse_target(text);
    require_supported(target);
    require_plausible(target.prices);
    return target;
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

bool is_file(const std::string& name) {
  std::error_code unknown;
  const auto status = std::filesystem::status(name, unknown);
  return (exists(status) && !is_directory(status)) || name.ends_with(".json");
}

Target named_target(const TargetRequest& request) {
  const std::string& name = request.name;
  const auto remembered = [&](const std::string& key) {
    return Database::open_read_only(request.database).pool(key);
  };
  FleetRequest fleet = request.fleet;
  fleet.threads = request.threads;
  if (!fleet.key.empty() && (name.empty() || name == fleet.key)) {
    const std::unique_ptr<rpc::Client> client = connect(fleet);
    // Compiling needs no device, so the boards may be switched off.
    if (!is_served(*client, fleet.key)) {
      fetch_results(request.database, fleet, {.parts = {part_of_pool(fleet.key)}});
      if (const std::optional<Target> target = remembered(fleet.key)) return *target;
    }
    return parse_target(find_pool(*client, fleet).target);
  }
  if (name.empty() || name == "cpu") return host_target();
  if (gpu::is_device_name(name)) {
    gpu::choose_device(name);
    return gpu::open_device(name).target();
  }
  if (const std::optional<Plugin> plugin = Plugin::find(name)) return target_with(*plugin);
  if (name == "metal") return metal_target();
  if (is_file(name)) return read_target(name);
  if (const size_t colon = name.find(':'); colon != std::string::npos) {
    try {
      return described_target(name.substr(0, colon), name.substr(colon + 1));
    } catch (const InputError&) {
      if (!remembered(name)) throw;  // A key may have a colon too.
    }
  }
  if (const std::optional<Target> target = remembered(name)) return *target;
  if (!fleet.tracker.empty()) {
    fleet.key = name;
    const std::unique_ptr<rpc::Client> client = connect(fleet);
    if (is_served(*client, name)) return parse_target(find_pool(*client, fleet).target);
    fetch_results(request.database, fleet, {.parts = {part_of_pool(name)}});
    if (const std::optional<Target> target = remembered(name)) return *target;
  }
  throw InputError(
      "unknown target {}: it is not cpu, cuda, opencl, vulkan, hip, a loaded plug-in, a file, a "
      "key that the database remembers, "
      "or a description such as aarch64-linux-gnu:cortex-a76",
      name);
}

bool names_local_gpu(const TargetRequest& request) {
  return request.name != request.fleet.key && gpu::is_device_name(request.name);
}

}  // namespace

Target resolve_target(const TargetRequest& request) {
  return with_threads(named_target(request), request.threads);
}

Target resolve_target_apart(const TargetRequest& request) {
  if (!names_local_gpu(request) || gpu::has_open_device()) return resolve_target(request);
  return with_threads(choose_target(request.name), request.threads);
}

Target with_threads(Target target, int threads) {
  if (threads <= 0 || threads == target.threads) return target;
  if (!traits_of(target).uses_host_cores)
    throw InputError("--threads is for a CPU, and the target is {}", describe(target));
  target.threads = threads;
  return target;
}

void learn_pool(const TargetRequest& request) {
  const FleetRequest& fleet = request.fleet;
  if (!can_sync(request.database, fleet)) return;
  if (Database::open_read_only(request.database).pool(request.name))
    fetch_results(request.database, fleet, {.parts = {part_of_pool(request.name)}});
  if (fleet.key.empty()) return;

  SyncEnds ends(request.database, fleet);
  fetch_results(ends.database, *ends.client, {.parts = {part_of_pool(fleet.key)}}, fleet.stop);
  if (!is_served(*ends.client, fleet.key)) return;
  const Target target = parse_target(find_pool(*ends.client, {fleet.tracker, fleet.key}).target);
  if (const std::optional<Target> before = ends.database.pool(fleet.key);
      before && *before != target && fleet.notify) {
    fleet.notify(fmt::format("the key {} now stands for {}, not {}", fleet.key, describe(target),
                             describe(*before)));
  }
  ends.database.remember_pool(fleet.key, target);
}

FleetRequest devices_for(const TargetRequest& request) {
  FleetRequest devices = request.fleet;
  devices.threads = request.threads;
  if (request.name.empty() || request.name == devices.key) return devices;
  if (devices.key.empty() && gpu::is_device_name(request.name)) {
    devices.device = request.name;
    return devices;
  }
  const Target& target = devices.target.emplace(resolve_target(request));
  devices.device = device_for(target);
  devices.threads = target.threads;
  return devices;
}

bool names_devices(const TargetRequest& request) {
  const std::string& name = request.name;
  if (name.empty() || name == "cpu" || name == request.fleet.key || gpu::is_device_name(name))
    return true;
  return !is_file(name) && (name.find(':') == std::string::npos ||
                            Database::open_read_only(request.database).pool(name));
}

std::optional<FleetRequest> devices_named_by(const TargetRequest& request) try {
  if (names_local_gpu(request) || (request.name != request.fleet.key && Plugin::find(request.name)))
    return FleetRequest{.device = request.name};
  if (request.name == "cpu" ? request.fleet.key != "cpu"
                            : request.name.empty() && request.fleet.key.empty())
    return FleetRequest{.stop = request.fleet.stop};
  FleetRequest pool = request.fleet;
  if (!request.name.empty()) pool.key = request.name;
  if (pool.tracker.empty() || !is_served(*connect(pool), pool.key)) return std::nullopt;
  return pool;
} catch (const Error&) {
  return std::nullopt;  // What needs the tracker will say that it is lost.
}

}  // namespace hone
