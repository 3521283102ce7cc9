#include "session/regions/mix_search.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

namespace hone {
namespace {

/// Layers whose squared errors add up, but for a distortion of the total.
struct Network {
  std::vector<NarrowLayer> layers;
  std::map<std::pair<std::string, std::string>, double> errors;
  double exponent = 0.5;

  void add(const std::map<std::string, std::pair<double, double>>& gains_and_errors) {
    NarrowLayer& layer = layers.emplace_back(NarrowLayer{fmt::format("layer {}", layers.size())});
    for (const auto& [alternative, both] : gains_and_errors)
      std::tie(layer.gains[alternative], errors[{layer.region, alternative}]) = both;
  }

  double error_of(const Chosen& mix) const {
    double sum = 0;
    for (const auto& [region, alternative] : mix)
      sum += std::pow(errors.at({region, alternative}), 2);
    return std::pow(sum, exponent);
  }

  double gain_of(const Chosen& mix) const {
    double gain = 0;
    for (const NarrowLayer& layer : layers)
      gain += mix.contains(layer.region) ? layer.gains.at(mix.at(layer.region)) : 0;
    return gain;
  }

  /// By dynamic programming over thousandths of the squared budget, which is 1.
  double best_gain() const {
    std::vector<double> best(1001);
    for (const NarrowLayer& layer : layers) {
      const std::vector<double> before = best;
      for (const auto& [alternative, gain] : layer.gains) {
        const auto cost = static_cast<size_t>(
            std::round(1000 * std::pow(errors.at({layer.region, alternative}), 2)));
        for (size_t left = cost; left < best.size(); ++left)
          best[left] = std::max(best[left], before[left - cost] + gain);
      }
    }
    return best.back();
  }
};

struct Outcome {
  Chosen best;  ///< Of the candidates within the budget.
  int probes = 0;
};

Outcome search(const Network& network, int closing_after = 1000) {
  MixSearch search(network.layers, 1);
  Outcome outcome;
  while (const auto probe = search.next(outcome.probes >= closing_after)) {
    ++outcome.probes;
    const double error = network.error_of(probe->mix);
    search.tell(*probe, error);
    if (probe->is_candidate && error <= 1 &&
        network.gain_of(probe->mix) > network.gain_of(outcome.best))
      outcome.best = probe->mix;
  }
  return outcome;
}

Network drawn(uint64_t seed) {
  std::mt19937_64 random(seed);
  std::lognormal_distribution<double> spread(0, 0.7);
  Network network;
  for (int i = 0; i < 50; ++i) {
    const double share = spread(random) / 64;
    const double error = 0.05 * spread(random);
    network.add({{"bf16", {0.45 * share, error}}, {"i8", {0.7 * share, 4 * error}}});
  }
  return network;
}

TEST(MixSearch, StopsAtOnceIfTheFastestMixIsWithinTheBudget) {
  Network network;
  network.add({{"bf16", {0.1, 0.1}}, {"i8", {0.2, 0.5}}});
  network.add({{"bf16", {0.2, 0.1}}, {"i8", {0.1, 0.5}}});
  const Outcome outcome = search(network);
  EXPECT_EQ(outcome.best, (Chosen{{"layer 0", "i8"}, {"layer 1", "bf16"}}));
  EXPECT_EQ(outcome.probes, 1);
  EXPECT_EQ(search({}).probes, 0);
}

TEST(MixSearch, KeepsOnlyTheSensitiveLayerWide) {
  for (const double bad : {3.0, 1e4, std::numeric_limits<double>::infinity()}) {
    for (const int sensitive : {0, 37, 63}) {
      Network network;
      for (int i = 0; i < 64; ++i) network.add({{"f16", {0.007, i == sensitive ? bad : 0.05}}});
      const Outcome outcome = search(network);
      EXPECT_EQ(outcome.best.size(), 63U) << bad << " at " << sensitive;
      EXPECT_FALSE(outcome.best.contains(fmt::format("layer {}", sensitive)));
      EXPECT_LE(outcome.probes, 16);
    }
  }
}

TEST(MixSearch, ComesNearTheBestPacking) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const Network network = drawn(seed);
    const Outcome outcome = search(network);
    EXPECT_GT(network.gain_of(outcome.best), 0.85 * network.best_gain()) << "seed " << seed;
    EXPECT_LT(outcome.probes, 60);
  }
}

TEST(MixSearch, CopesWithErrorsThatDoNotAddUpAndWithLittleTime) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Network network = drawn(seed);
    network.exponent = 0.7;
    EXPECT_GT(network.gain_of(search(network).best), 0.8 * network.best_gain()) << "seed " << seed;
    const Outcome hurried = search(network, 1);
    EXPECT_GT(network.gain_of(hurried.best), 0.6 * network.best_gain()) << "seed " << seed;
    EXPECT_LE(hurried.probes, 7);
  }
}

}  // namespace
}  // namespace hone
