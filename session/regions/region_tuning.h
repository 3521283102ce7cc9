#pragma once

#include <chrono>
#include <functional>
#include <stop_token>
#include <vector>

#include "session/regions/variant_bench.h"

namespace hone {

/// In less time, the schedules of the model's own kernels gain more.
inline constexpr std::chrono::seconds least_time_for_regions{10};

/// Tunes the tasks of these variants of a model, until that time.
using TuneVariants =
    std::function<void(const std::vector<const Model*>&, std::chrono::steady_clock::time_point)>;

/// Looks for better alternatives than those that `regions` has chosen, in about half of the time
/// until `deadline`. The analytic model says which deserve time. Their tasks are tuned beside the
/// model's own, and then they are timed against what they would replace.
///
/// It stores nothing. What it has no time for is not `weighed`, so a later call goes on with that.
StoredRegions weigh_regions(VariantBench& bench, StoredRegions regions,
                            std::chrono::steady_clock::time_point deadline,
                            const std::stop_token& stop, const TuneVariants& tune,
                            const std::function<void()>& on_progress);

}  // namespace hone
