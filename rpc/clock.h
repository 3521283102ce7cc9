#pragma once

#include <algorithm>
#include <chrono>

namespace hone::rpc {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::milliseconds;

/// A peer that is silent for a lease is given up.
inline constexpr Duration default_lease{10'000};
constexpr Duration heartbeat_of(Duration lease) { return std::min(lease / 5, Duration(1000)); }

}  // namespace hone::rpc
