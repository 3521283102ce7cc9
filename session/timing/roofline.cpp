#include "session/timing/roofline.h"

#include <algorithm>

#include "compiler/backends/backend.h"
#include "compiler/module/fallback.h"
#include "compiler/module/trial_module.h"
#include "runners/base/this_device.h"
#include "runners/benchmark.h"
#include "runtime/base/host_lock.h"
#include "runtime/vm/executor.h"
#include "session/base/stop.h"
#include "session/remote/call_modules.h"

namespace hone {
namespace {

constexpr Milliseconds probe_time{200};

double fastest_seconds(const Probe& probe, const Target& target, const FleetRequest& fleet) {
  std::string bytes;
  with_fallback(probe.kernel, target, probe.schedule, {}, [&](const Schedule& each) {
    bytes = build_trial_module(probe.kernel, each, target);
  });
  if (!fleet.key.empty()) {
    const rpc::ModuleCall call{rpc::attach(copy_bytes(bytes)), target.threads};
    return call_remotely({{call}, probe_time.count()}, fleet)[0].times.min_ms / 1000;
  }
  const Module module = Module::from_bytes(bytes);
  const OnFastestCores pinned(target.threads);
  Executor executor(target.threads);
  SavedCall saved(executor, module, "main", complete_inputs(module, {}, {}));
  const HostLock lock(HostLock::Purpose::timing, fleet.stop);
  throw_if_stopped(fleet.stop);
  return std::chrono::duration<double>(time_in_turns(timers_of({&saved, 1}), probe_time)[0].min)
      .count();
}

}  // namespace

double Roofline::bandwidth(int64_t working_set) const {
  return std::find_if(levels.begin(), levels.end(),
                      [&](const Level& level) { return working_set <= level.capacity; })
      ->bytes_per_second;
}

std::string Roofline::level_name(size_t level) const {
  return level + 1 == levels.size() ? "memory" : fmt::format("L{}", level + 2);
}

Roofline measure_roofline(const Target& target, const FleetRequest& fleet) {
  const auto rate = [&](const Probe& probe) {
    return static_cast<double>(probe.work) / fastest_seconds(probe, target, fleet);
  };
  const RooflineProbes probes = backend_for(target).roofline_probes(target);
  Roofline roofline{.flops_per_second = rate(probes.arithmetic)};
  roofline.integer_speedup = capabilities_of(target).byte_products;
  roofline.widens_bytes = capabilities_of(target).widens_bytes;
  for (const auto& [reading, capacity] : probes.levels)
    roofline.levels.push_back({capacity, rate(reading)});
  return roofline;
}

}  // namespace hone
