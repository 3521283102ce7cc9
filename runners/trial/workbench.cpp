#include "runners/trial/workbench.h"

#include <algorithm>
#include <cmath>

#include "runners/trial/pairing.h"

namespace hone {
namespace {

/// Shorter samples would show the clock and the scheduler more than the kernel.
constexpr double shortest_sample_seconds = 100e-6;
/// A GPU's also holds the time that the host takes to submit it.
constexpr double shortest_gpu_sample_seconds = 1e-3;
/// A longer call refills the caches in too small a share of its time to change a verdict.
constexpr double longest_warmed_seconds = 0.25e-3;

}  // namespace

Holdings Workbench::select(const ContentHash& key, const TrialTask& task) {
  if (!executor_ || task.target != target_) {
    stations_.clear();
    cold_memory_.reset();
    target_ = task.target;
    executor_.emplace(target_.threads);
  }
  if (task.cold_constants && !cold_memory_) cold_memory_.emplace(target_);

  const auto known = std::find_if(stations_.begin(), stations_.end(),
                                  [&](const Station& station) { return station.key == key; });
  if (known != stations_.end()) {
    stations_.splice(stations_.begin(), stations_, known);
  } else {
    stations_.push_front({key, {task, *executor_, task.cold_constants ? &*cold_memory_ : nullptr}});
  }
  make_room();
  return {stations_.front().rig.has_reference(), stations_.front().incumbent_schedule};
}

void Workbench::make_room() {
  const size_t budget = std::min(static_cast<size_t>(memory_bytes_) / 4, size_t{640} << 20);
  size_t total = 0;
  for (auto station = stations_.begin(); station != stations_.end(); ++station) {
    total += station->rig.memory_bytes();
    if (station->incumbent) {
      for (const FencedTensor& packed : station->incumbent->prepared)
        total += packed.memory_bytes();
    }
    if (station != stations_.begin() && total > budget) {
      stations_.erase(station, stations_.end());
      return;
    }
  }
}

Measurement Workbench::carry_out(const Order& order, std::string_view module) {
  Station& station = stations_.front();
  Rig& rig = station.rig;
  const bool is_candidate = order.role >= Order::Role::contender;
  const Seconds default_time(is_candidate ? station.incumbent_seconds / order.incumbent_ratio : 0);
  LoadedCode code = rig.load(module, order.limit + 10 * default_time);

  const auto wrong = [](const std::string& fault) {
    return Measurement{.failure = Failure::wrong_result, .detail = fault};
  };
  if (order.role == Order::Role::plain) {
    const std::optional<std::string> fault = rig.take_reference(std::move(code));
    return fault ? wrong(*fault) : Measurement{};
  }
  if (const std::optional<std::string> fault = rig.check(code)) return wrong(*fault);
  if (is_candidate)
    return time_against_incumbent(station, code, order.role == Order::Role::finalist);

  station.incumbent_seconds = rig.sample(code, 1);
  station.incumbent = std::move(code);
  station.incumbent_schedule = order.schedule;
  return {};
}

Measurement Workbench::time_against_incumbent(Station& station, const LoadedCode& code,
                                              bool at_length) {
  const double seconds = station.incumbent_seconds;
  const double shortest =
      code.module.target().gpu ? shortest_gpu_sample_seconds : shortest_sample_seconds;
  const int calls = static_cast<int>(std::min(std::ceil(shortest / seconds), 1000.0));
  // The other side has just pushed this side's packed constants out of the nearest caches.
  const bool packs = !code.prepared.empty() || !station.incumbent.value().prepared.empty();
  const bool warm_up =
      packs && !station.rig.has_cold_constants() && seconds < longest_warmed_seconds;
  const auto sample = [&](const LoadedCode& side) {
    if (warm_up) station.rig.sample(side, 1);
    return station.rig.sample(side, calls);
  };
  const Sampler candidate = [&] { return sample(code); };
  const Sampler incumbent = [&] {
    const double taken = sample(station.incumbent.value());
    station.incumbent_seconds = std::min(station.incumbent_seconds, taken);
    return taken;
  };
  const double round_seconds = 2 * seconds * (calls + static_cast<int>(warm_up));
  PairedTiming timing = (at_length ? confirm : screen)(candidate, incumbent, round_seconds);
  return {.samples = std::move(timing.samples), .ratio = timing.ratio, .confirmed = at_length};
}

}  // namespace hone
