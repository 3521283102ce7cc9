#include "session/planning/mixes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace hone {
namespace {

std::string alternative_of(const NarrowLayer& layer, const Mix& mix) {
  const auto found = mix.chosen.find(layer.region);
  return found == mix.chosen.end() ? "f32" : found->second;
}

}  // namespace

bool allows(AllowedPrecision precision, const std::string& alternative) {
  return alternative == "f32" || alternative.starts_with(to_string(precision));
}

const Mix* fastest_within(const StoredMixes& stored, double budget, AllowedPrecision precision) {
  const Mix* fastest = nullptr;
  for (const Mix& mix : stored.mixes) {
    const auto is_allowed = [&](const NarrowLayer& layer) {
      return allows(precision, alternative_of(layer, mix));
    };
    if (mix.least_budget <= budget && std::ranges::all_of(stored.layers, is_allowed) &&
        (fastest == nullptr || mix.speedup >= fastest->speedup)) {
      fastest = &mix;
    }
  }
  return fastest;
}

std::vector<WideLayer> wide_layers(const StoredMixes& stored, const Mix& mix) {
  std::vector<WideLayer> wide;
  for (const NarrowLayer& layer : stored.layers) {
    const std::string own = alternative_of(layer, mix);
    const double own_gain = layer.gains.contains(own) ? layer.gains.at(own) : 0;
    WideLayer found{layer.label, own};
    for (const auto& [alternative, gain] : layer.gains) {
      if (gain - own_gain > found.loss) found = {layer.label, own, alternative, gain - own_gain};
    }
    if (found.loss > 0) wide.push_back(found);
  }
  std::ranges::stable_sort(wide, std::greater(), &WideLayer::loss);
  return wide;
}

std::string describe(const StoredMixes& stored, const Mix& mix) {
  std::map<std::string, int> counts;
  for (const NarrowLayer& layer : stored.layers) ++counts[alternative_of(layer, mix)];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [alternative, count] : counts)
    parts.push_back(fmt::format("{} {}", count, alternative));
  return parts.empty() ? "all f32" : fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace hone
