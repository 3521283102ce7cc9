#pragma once

#include <chrono>
#include <deque>
#include <functional>

#include "rpc/clock.h"

namespace hone {

/// The seconds that a fixed chain of dependent instructions takes at best. It follows the core's
/// clock, and hardly notices other processes.
double probe_speed();

/// Tells when a device runs slower or faster than it usually does, as when it throttles.
class DriftGuard {
 public:
  /// A speed that lasts this long is the new normal.
  static constexpr std::chrono::seconds longest_pause{30};
  /// So is one that the device reaches in every job, or it would never finish any.
  static constexpr int most_drops_in_a_row = 2;

  /// A `tolerance` of 0.25 lets the probe take up to 1.25 times as long, or as short, as usual.
  DriftGuard(double tolerance, std::function<double()> probe)
      : tolerance_(tolerance), probe_(std::move(probe)) {}

  /// Call it right after a job. If it says no, drop the job's timings and pause.
  bool keeps_timings(rpc::Instant now);
  /// Call it now and then while paused.
  bool may_resume(rpc::Instant now);

 private:
  bool is_steady();

  double tolerance_;
  std::function<double()> probe_;
  std::deque<double> usual_;  ///< The latest probes that were steady.
  int drops_in_a_row_ = 0;
  rpc::Instant paused_at_;
};

}  // namespace hone
