#include "session/prices/measure.h"

#include <algorithm>
#include <vector>

#include "compiler/backends/cpu/price_probes.h"
#include "compiler/module/trial_module.h"
#include "runtime/base/error.h"
#include "session/remote/call_modules.h"

namespace hone {
namespace {

constexpr double probe_milliseconds = 70;
constexpr int attempts = 3;
/// Under the steps that prices are rounded to.
constexpr double agreement = 1.1;

}  // namespace

std::optional<double> undisturbed_time(std::span<const double> rounds) {
  std::vector<double> sorted(rounds.begin(), rounds.end());
  std::ranges::sort(sorted);
  const size_t quarter = std::max<size_t>(sorted.size() / 4, 2);
  if (sorted.size() <= quarter || sorted[0] <= 0 || sorted[quarter] > agreement * sorted[0])
    return std::nullopt;
  return sorted[quarter / 2];
}

NamedPrices measure_prices(const Target& target, const FleetRequest& fleet) {
  const std::vector<Probe> probes = cpu::price_probes(target);
  rpc::ModuleJob job{.time_each_ms = probe_milliseconds};
  for (const Probe& probe : probes) {
    job.calls.push_back(
        {rpc::attach(copy_bytes(build_trial_module(probe.kernel, probe.schedule, target)))});
  }
  // The probes take turns in one job, so that all of them see one device at one clock speed.
  for (int attempt = 0; attempt < attempts; ++attempt) {
    std::vector<double> rates;
    for (const rpc::CallResult& result : call_modules(job, fleet)) {
      const std::optional<double> milliseconds = undisturbed_time(result.times.rounds_ms);
      if (!milliseconds) break;
      rates.push_back(1000 * static_cast<double>(probes[rates.size()].work) / *milliseconds);
    }
    if (rates.size() == probes.size()) return cpu::prices_from(target, rates);
  }
  throw Error("the device is too busy for its timings to agree");
}

}  // namespace hone
