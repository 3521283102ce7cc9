#pragma once

#include <functional>
#include <vector>

namespace hone {

/// Takes one sample and returns its seconds for one call.
using Sampler = std::function<double()>;

struct PairedTiming {
  std::vector<double> samples;  ///< The candidate's.
  double ratio = 1;             ///< The candidate's time over the incumbent's.
};

// Both time a candidate and the incumbent in alternation, and judge by the median of the rounds'
// ratios, which a machine that changes speed hardly moves. `round_seconds` is what one sample of
// each costs, and sets how many rounds are affordable.

/// Drops a clear loser after a round or two, and gives a contender a few more.
PairedTiming screen(const Sampler& candidate, const Sampler& incumbent, double round_seconds);

/// Goes on until the ratio is clear. The ratio is below 1 only if its whole 95% interval is: a win
/// that might be noise is reported at the interval's upper end.
PairedTiming confirm(const Sampler& candidate, const Sampler& incumbent, double round_seconds);

}  // namespace hone
