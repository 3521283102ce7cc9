#include "runners/benchmark.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "runners/base/sign_test.h"
#include "runners/trial/inputs.h"
#include "runtime/base/error.h"
#include "runtime/base/measurement.h"

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;

/// With fewer, even the least and the greatest do not hold the median 95% of the time.
constexpr int fewest_rounds = 6;

/// Long enough for caches to fill, and for the last call's threads to go to sleep.
constexpr Milliseconds settling_time{2};
/// What ran before a call this long makes no difference to it.
constexpr Milliseconds self_settling_time{200};

/// Calls at least once.
std::vector<Milliseconds> call_for(const TimedCall& call, Milliseconds duration) {
  std::vector<Milliseconds> times;
  const Clock::time_point start = Clock::now();
  while (times.empty() || Clock::now() - start < duration) times.push_back(call());
  return times;
}

}  // namespace

Dimensions dimensions_of(const FunctionSignature& function, const GivenInputs& given) {
  Dimensions dimensions;
  for (size_t i = 0; i < given.size(); ++i) {
    const std::vector<std::string>& names = function.inputs[i].dimensions;
    for (size_t axis = 0; given[i] && axis < names.size(); ++axis) {
      if (names[axis].empty()) continue;
      // With too few axes any size will do, since the call will refuse the input.
      dimensions.emplace(names[axis],
                         axis < given[i]->shape().size() ? given[i]->shape()[axis] : 1);
    }
  }
  return dimensions;
}

std::vector<Tensor> complete_inputs(const Module& module, const GivenInputs& given,
                                    const Dimensions& dimensions) {
  const FunctionSignature& function = module.function("main");
  const std::vector<std::vector<int64_t>> shapes = module.input_shapes("main", dimensions);
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (i < given.size() && given[i]) {
      inputs.push_back(*given[i]);
    } else if (const std::optional<Tensor>& value = function.inputs[i].default_value) {
      inputs.push_back(*value);
    } else {
      const DType dtype = function.inputs[i].dtype;
      fill_uniform(inputs.emplace_back(dtype, shapes[i]), is_float(dtype) ? -1 : 0, 1, i);
    }
  }
  return inputs;
}

Milliseconds median_of(std::vector<Milliseconds> times) {
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

Timing summarize(const std::vector<std::vector<Milliseconds>>& rounds) {
  HONE_CHECK(rounds.size() >= fewest_rounds);
  std::vector<Milliseconds> all;
  std::vector<Milliseconds> medians;
  for (const std::vector<Milliseconds>& round : rounds) {
    all.insert(all.end(), round.begin(), round.end());
    medians.push_back(median_of(round));
  }
  std::vector<Milliseconds> in_order = medians;
  std::sort(medians.begin(), medians.end());
  const size_t dropped = outside_interval(medians.size());
  const Milliseconds median = median_of(all);
  std::ranges::sort(all);
  const auto percentile = [&](size_t percent) {
    return all[(all.size() * percent + 99) / 100 - 1];
  };
  return {.median = median,
          .min = all.front(),
          .low = std::min(median, medians[dropped]),
          .high = std::max(median, medians[medians.size() - 1 - dropped]),
          .runs = std::ssize(all),
          .rounds = std::move(in_order),
          .p90 = percentile(90),
          .p99 = percentile(99),
          .max = all.back()};
}

Ratio ratio_of(const Timing& timing, const Timing& baseline) {
  HONE_CHECK(timing.rounds.size() == baseline.rounds.size());
  std::vector<double> ratios;
  for (size_t i = 0; i < timing.rounds.size(); ++i)
    ratios.push_back(timing.rounds[i] / baseline.rounds[i]);
  std::sort(ratios.begin(), ratios.end());
  const size_t dropped = outside_interval(ratios.size());
  return {median(ratios), ratios[dropped], ratios[ratios.size() - 1 - dropped]};
}

std::vector<Timing> time_in_turns(std::span<const std::function<void()>> calls,
                                  Milliseconds time_each) {
  std::vector<TimedCall> timed;
  for (const std::function<void()>& call : calls) {
    timed.emplace_back([&call] {
      const Clock::time_point start = Clock::now();
      call();
      return Clock::now() - start;
    });
  }
  return time_in_turns(timed, time_each);
}

std::vector<TimedCall> timers_of(std::span<SavedCall> calls) {
  std::vector<TimedCall> timers;
  for (SavedCall& call : calls) {
    for (const SavedCall& earlier : calls.first(timers.size())) call.share_tensors_with(earlier);
    timers.emplace_back([&call] { return call.time(); });
  }
  return timers;
}

std::vector<Timing> time_in_turns(std::span<const TimedCall> calls, Milliseconds time_each,
                                  int most_rounds) {
  const Clock::time_point start = Clock::now();
  std::vector<std::vector<std::vector<Milliseconds>>> rounds(calls.size());
  for (int round = 0; round < most_rounds; ++round) {
    if (round >= fewest_rounds && Clock::now() - start > time_each * calls.size()) break;
    for (size_t turn = 0; turn < calls.size(); ++turn) {
      // A steady drift, or a load that comes and goes with the rounds, then favours none.
      const size_t i =
          std::popcount(static_cast<unsigned>(round)) % 2 == 0 ? turn : calls.size() - 1 - turn;
      const bool is_long = round > 0 && rounds[i].back().back() > self_settling_time;
      if (round == 0 || (calls.size() > 1 && !is_long)) call_for(calls[i], settling_time);
      rounds[i].push_back(call_for(calls[i], time_each / most_rounds));
    }
  }
  std::vector<Timing> timings(calls.size());
  std::transform(rounds.begin(), rounds.end(), timings.begin(), summarize);
  return timings;
}

}  // namespace hone
