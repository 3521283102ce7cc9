#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "session/problems/kernel/kernel_problem.h"
#include "tests/replay/recording.h"

namespace hone {
namespace {

struct Timing {
  double measured;  ///< As a multiple of one schedule's time.
  double estimated;
};

/// Of the pairs that were measured apart by more than noise, the share that the model puts in order
/// less the share that it reverses: Kendall's tau.
double rank_correlation(const std::vector<Timing>& timings) {
  constexpr double noise = 1.03;
  double pairs = 0;
  double agreement = 0;
  for (const Timing& fast : timings) {
    for (const Timing& slow : timings) {
      if (slow.measured <= noise * fast.measured) continue;
      ++pairs;
      agreement += (fast.estimated < slow.estimated) - (fast.estimated > slow.estimated);
    }
  }
  return agreement / pairs;
}

/// The time of the model's favourite, as a multiple of the best.
double slowdown_of_pick(const std::vector<Timing>& timings) {
  return std::ranges::min(timings, {}, &Timing::estimated).measured /
         std::ranges::min(timings, {}, &Timing::measured).measured;
}

std::vector<Timing> timings_of(const replay::RecordedTask& task) {
  const KernelProblem problem(task.key);
  std::vector<Timing> timings;
  for (const auto& [schedule, ratio] : task.ratios)
    timings.push_back({ratio, problem.estimate_candidate(schedule).seconds.value()});
  return timings;
}

/// A known fault of the model. This task counts only towards the mean.
constexpr std::string_view misranked = "znver5 depthwise";

TEST(AnalyticModel, RanksRecordedTimings) {
  int recordings = 0;
  for (const auto& file : std::filesystem::directory_iterator(RECORDINGS "/random")) {
    std::vector<double> correlations;
    for (const replay::RecordedTask& task : replay::read_recording(file)) {
      const std::vector<Timing> timings = timings_of(task);
      const std::string name = task.key.target.cpu + " " + task.key.name;
      correlations.push_back(rank_correlation(timings));
      fmt::print("{:20} tau {:.2f}, pick {:.2f} times the best\n", name, correlations.back(),
                 slowdown_of_pick(timings));
      if (name == misranked) continue;
      EXPECT_GT(correlations.back(), 0.3) << name;
      EXPECT_LT(slowdown_of_pick(timings), 1.1) << name;
    }
    const double total = std::accumulate(correlations.begin(), correlations.end(), 0.0);
    EXPECT_GT(total / static_cast<double>(correlations.size()), 0.5) << file.path();
    ++recordings;
  }
  EXPECT_GT(recordings, 0);
}

TEST(AnalyticModel, TheMeasuresMatchWorkedValues) {
  // Five pairs count, since 2 and 2.01 tie. The model has three in order, and two reversed.
  const std::vector<Timing> timings{{1, 25}, {2, 10}, {2.01, 20}, {3, 30}};
  EXPECT_DOUBLE_EQ(rank_correlation(timings), 0.2);
  EXPECT_DOUBLE_EQ(slowdown_of_pick(timings), 2);
}

}  // namespace
}  // namespace hone
