#include "runners/trial/workbench.h"

#include <algorithm>
#include <cmath>

#include "runners/trial/pairing.h"
#include "runtime/devices/traits.h"

namespace hone {
namespace {

/// A longer call refills the caches in too small a share of its time to change a verdict.
constexpr double longest_warmed_seconds = 0.25e-3;
/// A sample's restoring of arguments may take this many times the shortest sample.
constexpr double most_untimed_ratio = 10;

}  // namespace

Holdings Workbench::select(const ContentHash& key, const TrialTask& task) {
  if (!executor_ || task.target != target_) {
    cache_.clear();
    cold_memory_.reset();
    target_ = task.target;
    executor_.emplace(target_.threads);
  }
  if (task.cold_constants && !cold_memory_) cold_memory_.emplace(target_);

  const auto known = std::find_if(cache_.begin(), cache_.end(),
                                  [&](const CachedTask& cached) { return cached.key == key; });
  if (known != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, known);
  } else {
    cache_.push_front({key, {task, *executor_, task.cold_constants ? &*cold_memory_ : nullptr}});
  }
  make_room();
  return {cache_.front().harness.has_reference(), cache_.front().incumbent_schedule};
}

void Workbench::make_room() {
  const size_t budget = std::min(static_cast<size_t>(memory_bytes_) / 4, size_t{640} << 20);
  size_t total = 0;
  for (auto cached = cache_.begin(); cached != cache_.end(); ++cached) {
    total += cached->harness.memory_bytes();
    if (cached->incumbent) {
      for (const FencedTensor& packed : cached->incumbent->prepared) total += packed.memory_bytes();
    }
    if (cached != cache_.begin() && total > budget) {
      cache_.erase(cached, cache_.end());
      return;
    }
  }
}

Measurement Workbench::carry_out(const Order& order, std::string_view module) {
  CachedTask& cached = cache_.front();
  Harness& harness = cached.harness;
  const bool is_candidate = order.role >= Order::Role::contender;
  const Seconds default_time(
      is_candidate ? cached.incumbent_seconds / order.incumbent_ratio + cached.untimed_seconds : 0);
  LoadedCode code = harness.load(module, order.limit + 10 * default_time);

  const auto wrong = [](const std::string& fault) {
    return Measurement{.failure = Failure::wrong_result, .detail = fault};
  };
  if (order.role == Order::Role::plain) {
    const std::optional<std::string> fault = harness.take_reference(std::move(code));
    return fault ? wrong(*fault) : Measurement{};
  }
  if (const std::optional<std::string> fault = harness.check(code)) return wrong(*fault);
  if (order.role == Order::Role::untimed) return {};
  if (is_candidate) {
    Measurement timed = time_against_incumbent(cached, code, order.role == Order::Role::finalist);
    // A user's function may keep state from call to call.
    const std::optional<std::string> fault =
        harness.is_foreign() ? harness.check(code) : std::nullopt;
    return fault ? wrong(*fault + ", after being timed") : std::move(timed);
  }

  const auto start = std::chrono::steady_clock::now();
  cached.incumbent_seconds = harness.sample(code, 1);
  const Seconds taken = std::chrono::steady_clock::now() - start;
  cached.untimed_seconds =
      harness.is_foreign() ? std::max(0.0, taken.count() - cached.incumbent_seconds) : 0;
  cached.incumbent = std::move(code);
  cached.incumbent_schedule = order.schedule;
  return {};
}

Measurement Workbench::time_against_incumbent(CachedTask& cached, const LoadedCode& code,
                                              bool at_length) {
  const double seconds = cached.incumbent_seconds;
  const double shortest = traits_of(code.module.target()).shortest_sample.count();
  const double spread = std::max(seconds, cached.untimed_seconds / most_untimed_ratio);
  const int calls = static_cast<int>(std::min(std::ceil(shortest / spread), 1000.0));
  // The other side has just pushed this side's packed constants out of the nearest caches.
  const bool packs = !code.prepared.empty() || !cached.incumbent.value().prepared.empty();
  const bool warm_up =
      packs && !cached.harness.has_cold_constants() && seconds < longest_warmed_seconds;
  const auto sample = [&](const LoadedCode& side) {
    if (warm_up) cached.harness.sample(side, 1);
    return cached.harness.sample(side, calls);
  };
  const Sampler candidate = [&] { return sample(code); };
  const Sampler incumbent = [&] {
    const double taken = sample(cached.incumbent.value());
    cached.incumbent_seconds = std::min(cached.incumbent_seconds, taken);
    return taken;
  };
  const double round_seconds =
      2 * (seconds + cached.untimed_seconds) * (calls + static_cast<int>(warm_up));
  PairedTiming timing = (at_length ? confirm : screen)(candidate, incumbent, round_seconds);
  return {.samples = std::move(timing.samples), .ratio = timing.ratio, .confirmed = at_length};
}

}  // namespace hone
