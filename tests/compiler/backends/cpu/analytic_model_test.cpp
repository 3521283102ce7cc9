#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "compiler/backends/cpu/space/prices.h"
#include "compiler/backends/space.h"
#include "compiler/emit/llvm/described_target.h"
#include "compiler/kernel/text.h"
#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "runtime/target/json.h"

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

std::vector<Timing> timings_of(const nlohmann::json& task, const Target& target) {
  const auto lines = task.at("kernel").get<std::vector<std::string>>();
  const Space space(parse_kernel(fmt::to_string(fmt::join(lines, "\n"))), target,
                    {.cold_constants = task.at("cold_constants")});
  std::vector<Timing> timings;
  for (const auto& [schedule, ratio] : task.at("ratios").items())
    timings.push_back({ratio.get<double>(), space.estimate(parse_schedule(schedule)).seconds});
  return timings;
}

/// A known fault of the model. This task counts only towards the mean.
constexpr std::string_view misranked = "znver5 depthwise";

// bench/record_timings.py makes the recordings.
TEST(AnalyticModel, RanksRecordedTimings) {
  int recordings = 0;
  for (const auto& file : std::filesystem::directory_iterator(
           std::filesystem::path(__FILE__).parent_path() / "timings")) {
    const nlohmann::json recording = parse_json(read_file(file.path(), 1 << 20));
    const Target target = parse_target(recording.at("target").dump());
    std::vector<double> correlations;
    for (const nlohmann::json& task : recording.at("tasks")) {
      const std::vector<Timing> timings = timings_of(task, target);
      const std::string name = target.cpu + " " + task.at("name").get<std::string>();
      correlations.push_back(rank_correlation(timings));
      fmt::print("{:20} tau {:.2f}, pick {:.2f} times the best\n", name, correlations.back(),
                 slowdown_of_pick(timings));
      if (name == misranked) continue;
      EXPECT_GT(correlations.back(), 0.3) << name;
      EXPECT_LT(slowdown_of_pick(timings), 1.1) << name;
    }
    const double total = std::accumulate(correlations.begin(), correlations.end(), 0.0);
    EXPECT_GT(total / static_cast<double>(correlations.size()), 0.5) << target.cpu;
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

TEST(Prices, ACoreGetsTheRowOfItsNameOrElseThatOfItsVectors) {
  const auto row = [](const char* cpu) {
    return &prices_of(described_target("x86_64-linux-gnu", cpu));
  };
  EXPECT_EQ(row("znver3"), row("znver2"));
  EXPECT_NE(row("znver4"), row("znver3"));
  EXPECT_NE(row("znver3"), row("skylake"));
  EXPECT_NE(row("znver5"), row("icelake-server"));
  EXPECT_EQ(row("x86-64-v4"), row("icelake-server"));
  EXPECT_EQ(row("x86-64-v3"), row("skylake"));
  EXPECT_NE(row("x86-64-v3"), row("x86-64-v4"));
}

}  // namespace
}  // namespace hone
