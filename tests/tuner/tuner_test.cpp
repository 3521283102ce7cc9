#include "tuner/tuner.h"

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <set>

#include "tests/tuner/parameters.h"
#include "tests/tuner/simulation.h"

namespace hone::tuner {
namespace {

const Values powers{1, 2, 4, 8, 16, 32, 64, 128, 256};
constexpr const char* stencil_default = "1 1 1 1 0 0";

TuningTask task_of(std::vector<Values> lists, const Parameters::Constraint& constraint) {
  return {std::make_shared<Parameters>(std::move(lists), constraint)};
}

/// The values are a tile's width and height, the unrolling, the lanes, a loop order and a distance
/// to prefetch at.
bool fits_stencil(const Values& v) { return v[0] % (v[2] * v[3]) == 0 && v[0] * v[1] <= 1024; }

/// About one in seven of its 124,416 points is allowed.
TuningTask stencil(double calls = 1) {
  TuningTask task = task_of({powers,
                             powers,
                             {1, 2, 3, 4, 6, 8, 12, 16},
                             {1, 2, 4, 8},
                             {0, 1, 2, 3, 4, 5},
                             {0, 1, 2, 3, 4, 5, 6, 7}},
                            fits_stencil);
  task.calls = calls;
  return task;
}

/// Is 1 at best, for "64 16 2 8 3 5". The tile's area matters more than its shape, the unrolling
/// depends on the lanes, and the loop orders are in no order.
double stencil_time(const std::string& candidate) {
  const Values v = values_of(candidate);
  const auto off = [](double value, double best) { return std::abs(std::log2(value / best)); };
  constexpr std::array orders{1.3, 1.05, 1.5, 1.0, 1.4, 1.1};
  return (1 + 0.12 * off(v[0] * v[1], 1024) + 0.05 * off(v[0], 64)) *
         (1 + 0.1 * off(v[2] * v[3], 16)) * (1 + 0.3 * off(v[3], 8)) * orders.at(v[4]) *
         (1 + 0.02 * std::abs(v[5] - 5));
}

Measurement run_stencil(const std::string& candidate, bool) {
  return {.ratio = stencil_time(candidate) / stencil_time(stencil_default)};
}

TEST(Tuner, MakesExactlyTheTrialsAskedForStartingFromTheDefault) {
  for (const Strategy strategy : {Strategy::model, Strategy::analytic, Strategy::random}) {
    const Simulation run({stencil()}, {.strategy = strategy, .trials = 37}, level);
    EXPECT_EQ(run.tried.size(), 37U);
    EXPECT_EQ(std::set(run.tried.begin(), run.tried.end()).size(), 37U);
    EXPECT_EQ(run.tried.front(), stencil_default);
  }
}

TEST(Tuner, TheSeedDecidesTheTrials) {
  const auto trials = [](uint64_t seed) {
    return Simulation({stencil()}, {.seed = seed, .trials = 40}, level).tried;
  };
  EXPECT_EQ(trials(1), trials(1));
  EXPECT_NE(trials(1), trials(2));
}

TEST(Tuner, ARerunRepeatsNoTrial) {
  const Simulation first({stencil()}, {.trials = 20}, level);
  TuningTask task = stencil();
  task.earlier = first.stored;

  task.earlier[2].measurement = {.failure = Failure::wrong_result};
  std::vector<std::string> repeated;
  for (const std::string& candidate : Simulation({task}, {.trials = 20}, level).tried) {
    if (std::count(first.tried.begin(), first.tried.end(), candidate) > 0)
      repeated.push_back(candidate);
  }
  EXPECT_THAT(repeated, testing::IsEmpty());
}

TEST(Tuner, RechecksOldWinnersRightAfterTheDefault) {
  TuningTask task = stencil();
  task.to_recheck = {"8 8 1 1 0 0"};
  EXPECT_THAT(Simulation({task}, {.trials = 2}, level).tried,
              testing::ElementsAre(stencil_default, task.to_recheck[0]));
}

TEST(Tuner, LuckyTimingsDoNotWin) {
  const std::vector<std::string> order =
      Simulation({stencil()}, {.strategy = Strategy::random, .trials = 30}, level).tried;
  const Simulation run({stencil()}, {.strategy = Strategy::random, .trials = 30},
                       [&](const std::string& candidate, bool confirm) -> Measurement {
                         if (candidate == order[29]) return {.ratio = 0.9};
                         const bool lucky = candidate == order[5] || candidate == order[28];
                         return {.ratio = lucky && !confirm ? 0.5 : 1.1};
                       });
  EXPECT_EQ(run.leader().candidate, order[29]);
}

TEST(Tuner, AWinThatIsNotRepeatedIsTakenBack) {
  const TunerOptions options{.strategy = Strategy::random, .trials = 30};
  const std::string flash = Simulation({stencil()}, options, level).tried[5];
  int confirmations = 0;
  const Simulation run({stencil()}, options, [&](const std::string& candidate, bool confirm) {
    if (candidate != flash) return Measurement{.ratio = 1.2};
    confirmations += confirm ? 1 : 0;
    return Measurement{.ratio = confirmations <= 1 ? 0.95 : 1.1};
  });
  EXPECT_EQ(run.leader().candidate, stencil_default);
  EXPECT_NEAR(run.tuner.tasks()[0].standings().ratio_of(flash).value(), 1.025, 1e-9);
}

TEST(Tuner, ReachesEveryTaskThenFavoursTheCostly) {
  const Simulation run({stencil(), stencil(20)}, {.trials = 120}, level);
  const std::vector<TaskTuner>& tasks = run.tuner.tasks();
  EXPECT_TRUE(tasks[0].standings().leader().has_value());
  EXPECT_GT(tasks[1].new_trials(), 4 * tasks[0].new_trials());
}

TEST(Tuner, EndsByItselfWhenNothingGetsFaster) {
  const Simulation run({stencil()}, {.strategy = Strategy::analytic}, level);
  EXPECT_TRUE(run.tuner.tasks()[0].has_converged());
}

TEST(Tuner, ATaskAtItsRooflineLeavesItsTimeToTheOthers) {
  std::vector<TuningTask> tasks{stencil(), stencil(), stencil()};
  tasks[0].least_seconds = 0.98e-3;  // Every candidate takes 1 ms.
  tasks[1].least_seconds = 0.8e-3;
  const Simulation run(std::move(tasks), {.strategy = Strategy::analytic}, level);
  const std::vector<TaskTuner>& tuned = run.tuner.tasks();
  EXPECT_TRUE(tuned[0].has_converged());
  EXPECT_GT(tuned[1].new_trials(), 3 * tuned[0].new_trials());
  EXPECT_GT(tuned[2].new_trials(), 3 * tuned[0].new_trials());
}

TEST(Tuner, GoesOnWhenTheDefaultIsWrong) {
  const std::string wrong = stencil_default;
  const Simulation run({stencil()}, {.trials = 20}, [&](const std::string& candidate, bool) {
    return candidate == wrong ? Measurement{.failure = Failure::wrong_result}
                              : Measurement{.ratio = 0.5};
  });
  EXPECT_EQ(run.leader().ratio, 0.5);
  EXPECT_EQ(std::count(run.tried.begin(), run.tried.end(), wrong), 1);
}

TEST(Tuner, NeverTriesAPointThatBreaksAConstraint) {
  TuningTask task = stencil();
  task.suggestions = {"256 256 3 8 0 0", "256 8 1 1 0 0", "from another version"};
  for (const Strategy strategy : {Strategy::model, Strategy::analytic, Strategy::random}) {
    const Simulation run({task}, {.strategy = strategy, .trials = 100}, run_stencil);
    ASSERT_EQ(run.tried.size(), 100U);
    for (const std::string& candidate : run.tried)
      EXPECT_TRUE(fits_stencil(values_of(candidate))) << candidate;
  }
}

TEST(Tuner, LearnsWithNoEstimateAndNoFeatures) {
  // Summed over the seeds: how many trials it takes to get within 3% of the best, up to 160.
  const auto trials_needed = [](Strategy strategy) {
    ptrdiff_t total = 0;
    for (uint64_t seed = 0; seed < 6; ++seed) {
      const Simulation run({stencil()}, {strategy, seed, 160}, run_stencil);
      const auto is_close = [](const std::string& candidate) {
        return stencil_time(candidate) < 1.03;
      };
      total += std::ranges::find_if(run.tried, is_close) - run.tried.begin();
    }
    return total;
  };
  const ptrdiff_t guided = trials_needed(Strategy::model);
  EXPECT_LT(guided, trials_needed(Strategy::analytic));
  EXPECT_LT(2 * guided, trials_needed(Strategy::random));
}

TEST(Tuner, EndsAtTheBestAndReportsOnlyTheCorrelationThatExists) {
  const Simulation run({stencil()}, {}, run_stencil);
  EXPECT_EQ(run.leader().candidate, "64 16 2 8 3 5");
  EXPECT_GT(run.tuner.model_correlation().tau(), 0.2);
  EXPECT_EQ(run.tuner.analytic_correlation().pairs, 0);
}

TEST(Tuner, TriesEveryAllowedPointOfASparseSpaceAndStops) {
  // 9 points in 6,561, and no two differ in only one choice.
  const TuningTask task = task_of({powers, powers, powers, powers}, [](const Values& v) {
    return v[0] == v[1] && v[1] == v[2] && v[2] == v[3];
  });
  EXPECT_EQ(Simulation({task}, {.trials = 50}, level).tried.size(), 9U);
}

TEST(Tuner, TunesProblemsWithUnlikeChoicesTogether) {
  const TuningTask small = task_of({powers, powers}, [](const Values&) { return true; });
  const Simulation run({stencil(), small}, {.trials = 80}, level);
  for (const TaskTuner& task : run.tuner.tasks()) EXPECT_GT(task.new_trials(), 20);
}

}  // namespace
}  // namespace hone::tuner
