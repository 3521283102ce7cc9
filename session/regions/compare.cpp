#include "session/regions/compare.h"

#include <algorithm>

namespace hone {
namespace {

/// A clear winner is this much faster, and is faster in three turns of four.
constexpr double winning_ratio = 0.97;

/// Alternatives that share no kernel can still change each other, as when one renames a region.
bool took_effect(const Alternative& alternative, const Model& built) {
  return std::ranges::all_of(alternative.model->kernels, [&](const ModelKernel& kernel) {
    return !alternative.kernels.contains(kernel.text) ||
           std::ranges::count(built.kernels, kernel.text, &ModelKernel::text) > 0;
  });
}

double time_in(const VariantBench::Turn& turn, const std::set<std::string>& kernels) {
  double total = 0;
  for (const auto& [text, time] : turn) total += kernels.contains(text) ? time : 0;
  return total;
}

/// Sets its ratio and its saving, and says whether it clearly wins.
bool weigh(Alternative& alternative, const VariantBench::Profile& profile) {
  std::vector<double> ratios;
  double share = 0;
  for (const auto& [before, after] : profile) {
    share = time_in(before, alternative.kernels);
    if (share == 0) return false;  // It lies in a branch that was not taken.
    ratios.push_back(time_in(after, alternative.kernels) / share);
  }
  std::ranges::sort(ratios);
  alternative.change.ratio = ratios[ratios.size() / 2];
  alternative.change.is_timed = true;
  alternative.saving = share * (1 - alternative.change.ratio);
  return alternative.change.ratio < winning_ratio && ratios[ratios.size() * 3 / 4] < 1;
}

}  // namespace

void compare_alternatives(VariantBench& bench, const std::vector<std::vector<Alternative>>& groups,
                          StoredRegions& regions, const std::stop_token& stop) {
  std::vector<Alternative> winners;
  try {
    const VariantBench::Build present = bench.build(regions.chosen, stop);
    for (std::vector<Alternative> group : groups) {
      Chosen chosen = regions.chosen;
      for (const Alternative& each : group) chosen[each.change.region] = each.change.alternative;
      const VariantBench::Build changed = bench.build(chosen, stop);
      const VariantBench::Profile profile = bench.profile(present, changed, stop);
      for (Alternative& alternative : group) {
        if (!took_effect(alternative, changed.model)) continue;
        if (weigh(alternative, profile)) winners.push_back(alternative);
        regions.weighed.push_back(alternative.change);
      }
    }
  } catch (const Error&) {
    if (!stop.stop_requested()) throw;
  }
  if (winners.empty()) return;
  std::ranges::stable_sort(winners, std::greater(), &Alternative::saving);
  const std::vector<Alternative> taken = without_overlaps(winners).front();
  for (const Alternative& each : taken)
    regions.chosen[each.change.region] = each.change.alternative;
}

}  // namespace hone
