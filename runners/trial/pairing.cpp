#include "runners/trial/pairing.h"
#include "runners/base/sign_test.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

class Rounds {
 public:
  Rounds(const Sampler& candidate, const Sampler& incumbent)
      : candidate_(candidate), incumbent_(incumbent) {}

  /// The two take turns to go first, so that a steady drift favours neither.
  void play() {
    const bool candidate_first = count() % 2 == 1;
    if (candidate_first) samples_.push_back(candidate_());
    const double incumbent = incumbent_();
    if (!candidate_first) samples_.push_back(candidate_());
    fastest_incumbent_ = std::min(fastest_incumbent_, incumbent);
    const double ratio = samples_.back() / incumbent;
    ratios_.insert(std::upper_bound(ratios_.begin(), ratios_.end(), ratio), ratio);
  }

  size_t count() const { return ratios_.size(); }
  double median() const { return std::sqrt(ratios_[(count() - 1) / 2] * ratios_[count() / 2]); }
  double ratio_of_fastest() const {
    return *std::min_element(samples_.begin(), samples_.end()) / fastest_incumbent_;
  }

  // The ends of the median's 95% interval, from the sign test.
  double low() const { return ratios_[outside_interval(count())]; }
  double high() const { return ratios_[count() - 1 - outside_interval(count())]; }

  PairedTiming result(double ratio) const { return {samples_, ratio}; }

 private:
  const Sampler& candidate_;
  const Sampler& incumbent_;
  std::vector<double> samples_;
  std::vector<double> ratios_;  ///< Sorted.
  double fastest_incumbent_ = INFINITY;
};

size_t affordable_rounds(double budget_seconds, double round_seconds, double least, double most) {
  return static_cast<size_t>(std::clamp(budget_seconds / round_seconds, least, most));
}

}  // namespace

PairedTiming screen(const Sampler& candidate, const Sampler& incumbent, double round_seconds) {
  // A build takes some 20 ms, so a contender is worth about as much again.
  const size_t most = affordable_rounds(0.025, round_seconds, 3, 15);
  Rounds rounds(candidate, incumbent);
  while (rounds.count() < most) {
    rounds.play();
    // One interruption can double a sample, but it rarely hits several in a row.
    const double hopeless = 1 + 1 / std::pow(static_cast<double>(rounds.count()), 1.75);
    const double kindest = std::min(rounds.median(), rounds.ratio_of_fastest());
    if (kindest > hopeless || (rounds.count() >= 6 && kindest > 0.995)) break;
    if (rounds.count() >= 8 && rounds.high() < 0.97) break;  // It will be confirmed anyway.
  }
  // In so few rounds, the fastest samples are the ones that nothing disturbed.
  return rounds.result(rounds.count() < 3 ? rounds.ratio_of_fastest() : rounds.median());
}

PairedTiming confirm(const Sampler& candidate, const Sampler& incumbent, double round_seconds) {
  const size_t least = affordable_rounds(0.05, round_seconds, 6, 20);
  const size_t most = affordable_rounds(0.3, round_seconds, 12, 120);
  Rounds rounds(candidate, incumbent);
  while (rounds.count() < most) {
    rounds.play();
    if (rounds.count() < least) continue;
    // Looking after every round gives noise many chances, so an early win needs a margin.
    if (rounds.high() < 0.99 || rounds.low() > 0.995) break;
  }
  if (rounds.high() < 1 || rounds.median() > 1) return rounds.result(rounds.median());
  return rounds.result(rounds.high());
}

}  // namespace hone
