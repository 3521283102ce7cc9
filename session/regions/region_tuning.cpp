#include "session/regions/region_tuning.h"

#include <algorithm>
#include <utility>

#include "session/base/deadline.h"
#include "session/regions/compare.h"
#include "session/regions/gains.h"

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// The most of the time that each step may take.
constexpr double share_for_precisions = 0.15;
constexpr double share_for_listing = 0.08;
constexpr double share_for_tuning = 0.2;
constexpr double share_for_comparing = 0.15;

/// Gives each product that `--precision` lets narrow the alternative that is measured as fastest.
void time_precisions(VariantBench& bench, StoredRegions& regions, const std::stop_token& stop) try {
  const Model& usual = bench.variants().usual();
  const std::vector<NarrowLayer> layers =
      measure_gains(bench, regions.chosen, usual.decisions.precision, stop);
  for (const Region& region : usual.regions) {
    if (region.kind != Region::Kind::precision) continue;
    std::string fastest = region.alternatives[0];
    if (const auto layer = std::ranges::find(layers, key_of(region), &NarrowLayer::region);
        layer != layers.end()) {
      fastest =
          std::ranges::max_element(layer->gains, {}, [](auto& gain) { return gain.second; })->first;
    }
    if (fastest != region.alternatives[usual.decisions.choose(region)])
      regions.chosen[key_of(region)] = fastest;
  }
  regions.has_timed_precisions = true;
} catch (const Error&) {
  if (!stop.stop_requested()) throw;
}

}  // namespace

StoredRegions weigh_regions(VariantBench& bench, StoredRegions regions, Clock::time_point deadline,
                            const std::stop_token& stop, const TuneVariants& tune,
                            const std::function<void()>& on_progress) {
  const Variants& variants = bench.variants();
  const Seconds time = deadline - Clock::now();
  if (variants.usual().regions.empty()) return regions;
  const auto after = [&](double share) {
    return Clock::now() + std::chrono::duration_cast<Clock::duration>(share * time);
  };
  on_progress();
  if (variants.usual().decisions.precision != AllowedPrecision::full &&
      !regions.has_timed_precisions)
    time_precisions(bench, regions, Deadline(after(share_for_precisions), stop).token());

  Model present = variants.prepare(regions.chosen);
  const Alternatives alternatives =
      list_alternatives(variants, present, bench.runs(), regions.weighed,
                        Deadline(after(share_for_listing), stop).token());
  std::ranges::copy(alternatives.ruled_out, std::back_inserter(regions.weighed));
  std::vector<std::vector<Alternative>> groups = without_overlaps(alternatives.promising);
  const double affordable =
      share_for_comparing * time / bench.time_to_profile(alternatives.run_time);
  groups.resize(std::min(groups.size(), static_cast<size_t>(affordable)));
  if (groups.empty() || stop.stop_requested()) return regions;

  bench.check(present);
  std::vector<const Model*> models{&present};
  for (const std::vector<Alternative>& group : groups) {
    for (const Alternative& alternative : group) {
      bench.check(*alternative.model);
      models.push_back(alternative.model.get());
    }
  }
  tune(models, after(share_for_tuning));
  bench.forget_schedules();
  on_progress();
  // The guess of what is affordable may be short, and what has been tuned should be compared.
  compare_alternatives(bench, groups, regions,
                       Deadline(after(1.5 * share_for_comparing), stop).token());
  return regions;
}

}  // namespace hone
