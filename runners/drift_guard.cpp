#include "runners/drift_guard.h"

#include <algorithm>

#include "runtime/base/measurement.h"

namespace hone {

double probe_speed() {
  auto best = rpc::Clock::duration::max();
  for (int round = 0; round < 16; ++round) {
    const rpc::Instant start = rpc::Clock::now();
    uint64_t value = 3;
    for (int step = 0; step < 20'000; ++step) {
      value = value * value + 1;
      asm volatile("" : "+r"(value));
    }
    best = std::min(best, rpc::Clock::now() - start);
  }
  return std::chrono::duration<double>(best).count();
}

bool DriftGuard::keeps_timings(rpc::Instant now) {
  if (!is_steady()) {
    paused_at_ = now;
    if (++drops_in_a_row_ <= most_drops_in_a_row) return false;
    usual_.clear();
  }
  drops_in_a_row_ = 0;
  return true;
}

bool DriftGuard::may_resume(rpc::Instant now) {
  if (now - paused_at_ >= longest_pause) usual_.clear();
  return is_steady();
}

bool DriftGuard::is_steady() {
  constexpr size_t remembered = 64;
  const double usual = median({usual_.begin(), usual_.end()});
  // An interrupt or a stolen core can spoil a probe, but a throttled clock spoils them all.
  for (int attempt = 0; attempt < 5; ++attempt) {
    const double seconds = probe_();
    if (!usual_.empty() && std::max(seconds / usual, usual / seconds) > 1 + tolerance_) continue;
    usual_.push_back(seconds);
    if (usual_.size() > remembered) usual_.pop_front();
    return true;
  }
  return false;
}

}  // namespace hone
