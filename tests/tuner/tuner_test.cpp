#include "tuner/tuner.h"

#include <gmock/gmock.h>

#include <cmath>
#include <deque>
#include <set>

#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"
#include "compiler/schedule/plain.h"
#include "tuner/trial_task.h"

namespace hone {
namespace {

const Target target{
    "x86_64-linux-gnu", "haswell", {"avx", "avx2", "fma"}, 32 << 10, 1 << 20, 8 << 20, 1};

TuningTask matmul(int64_t size, double calls = 1) {
  const Kernel kernel = canonicalize(bind_sizes(parse_kernel(R"(
    kernel k(x: f32[n, n], const w: f32[n, n]) -> (y: f32[n, n]) {
      y[i < n, j < n] = sum(x[i, r] * w[r, j] for r < n)
    })"),
                                                {{"n", size}}))
                            .kernel;
  return {.kernel = kernel, .trial = describe_task(kernel, {}, target, false, 0), .calls = calls};
}

/// Runs a tuner against a made-up device, with two batches out at a time.
class Simulation {
 public:
  /// The ratio that a schedule shows when it is screened, or confirmed.
  using Device = std::function<Measurement(const std::string& schedule, bool confirm)>;

  Simulation(std::vector<TuningTask> tasks, const TunerOptions& options, const Device& device)
      : tuner(std::move(tasks), {}, options) {
    for (std::deque<Assignment> out;; out.pop_front()) {
      while (out.size() < 2) {
        std::optional<Assignment> assignment = tuner.next(Tuner::Phase::searching);
        if (!assignment) break;
        out.push_back(std::move(*assignment));
      }
      if (out.empty()) break;
      tuner.tell(out.front(), run(out.front().batch, device), 0.2);
    }
  }

  Standings::Leader leader() const { return tuner.tasks().at(0).standings().leader().value(); }

  Tuner tuner;
  std::vector<std::string> tried;
  std::vector<EarlierTrial> stored;

 private:
  BatchResult run(const TrialBatch& batch, const Device& device) {
    if (device(batch.incumbent.schedule, false).failure != Failure::none) {
      return {.problem = "the incumbent failed", .incumbent_failed = true};
    }
    BatchResult result;
    for (const auto& [schedule, module] : batch.candidates) {
      Measurement measurement = device(schedule, batch.confirm);
      const bool is_incumbent = schedule == batch.incumbent.schedule;
      measurement.confirmed = batch.confirm || is_incumbent;
      if (is_incumbent) measurement.ratio = batch.incumbent_ratio;
      measurement.samples.assign(3, measurement.ratio * 1e-3);
      if (!batch.confirm) tried.push_back(schedule);
      stored.push_back({schedule, measurement});
      result.measurements.push_back(measurement);
    }
    return result;
  }
};

Measurement level(const std::string&, bool) { return {.ratio = 1}; }

std::string default_of(const TuningTask& task) {
  return to_text(default_schedule(task.kernel, target));
}

TEST(Tuner, MakesExactlyTheTrialsAskedForStartingFromTheDefault) {
  for (const Strategy strategy : {Strategy::model, Strategy::analytic, Strategy::random}) {
    const Simulation run({matmul(96)}, {.strategy = strategy, .trials = 37}, level);
    EXPECT_EQ(run.tried.size(), 37U);
    EXPECT_EQ(std::set(run.tried.begin(), run.tried.end()).size(), 37U);
    EXPECT_EQ(run.tried.front(), default_of(matmul(96)));
  }
}

TEST(Tuner, TheSeedDecidesTheTrials) {
  const auto trials = [](uint64_t seed) {
    return Simulation({matmul(96)}, {.seed = seed, .trials = 40}, level).tried;
  };
  EXPECT_EQ(trials(1), trials(1));
  EXPECT_NE(trials(1), trials(2));
}

TEST(Tuner, ARerunRepeatsNoTrial) {
  const Simulation first({matmul(96)}, {.trials = 20}, level);
  TuningTask task = matmul(96);
  task.earlier = first.stored;

  task.earlier[2].measurement = {.failure = Failure::wrong_result};
  std::vector<std::string> repeated;
  for (const std::string& schedule : Simulation({task}, {.trials = 20}, level).tried) {
    if (std::count(first.tried.begin(), first.tried.end(), schedule) > 0)
      repeated.push_back(schedule);
  }
  EXPECT_THAT(repeated, testing::IsEmpty());
}

TEST(Tuner, RechecksOldWinnersRightAfterTheDefault) {
  TuningTask task = matmul(96);
  task.to_recheck = {to_text(plain_schedule(task.kernel, target))};
  EXPECT_THAT(Simulation({task}, {.trials = 2}, level).tried,
              testing::ElementsAre(default_of(task), task.to_recheck[0]));
}

TEST(Tuner, LuckyTimingsDoNotWin) {
  const std::vector<std::string> order =
      Simulation({matmul(96)}, {.strategy = Strategy::random, .trials = 30}, level).tried;
  const Simulation run({matmul(96)}, {.strategy = Strategy::random, .trials = 30},
                       [&](const std::string& schedule, bool confirm) -> Measurement {
                         if (schedule == order[29]) return {.ratio = 0.9};
                         const bool lucky = schedule == order[5] || schedule == order[28];
                         return {.ratio = lucky && !confirm ? 0.5 : 1.1};
                       });
  EXPECT_EQ(run.leader().schedule, order[29]);
}

TEST(Tuner, AWinThatIsNotRepeatedIsTakenBack) {
  const TunerOptions options{.strategy = Strategy::random, .trials = 30};
  const std::string flash = Simulation({matmul(96)}, options, level).tried[5];
  int confirmations = 0;
  const Simulation run({matmul(96)}, options, [&](const std::string& schedule, bool confirm) {
    if (schedule != flash) return Measurement{.ratio = 1.2};
    confirmations += confirm ? 1 : 0;
    return Measurement{.ratio = confirmations <= 1 ? 0.95 : 1.1};
  });
  EXPECT_EQ(run.leader().schedule, default_of(matmul(96)));
  EXPECT_NEAR(run.tuner.tasks()[0].standings().ratio_of(flash).value(), 1.025, 1e-9);
}

TEST(Tuner, ReachesEveryTaskThenFavoursTheCostly) {
  const Simulation run({matmul(64), matmul(96, 20)}, {.trials = 120}, level);
  const std::vector<TaskTuner>& tasks = run.tuner.tasks();
  EXPECT_TRUE(tasks[0].standings().leader().has_value());
  EXPECT_GT(tasks[1].new_trials(), 4 * tasks[0].new_trials());
}

TEST(Tuner, EndsByItselfWhenNothingGetsFaster) {
  const Simulation run({matmul(96)}, {.strategy = Strategy::analytic}, level);
  EXPECT_TRUE(run.tuner.tasks()[0].has_converged());
}

TEST(Tuner, ATaskAtItsRooflineLeavesItsTimeToTheOthers) {
  std::vector<TuningTask> tasks{matmul(96), matmul(96), matmul(96)};
  tasks[0].least_seconds = 0.98e-3;  // Every schedule takes 1 ms.
  tasks[1].least_seconds = 0.8e-3;
  const Simulation run(std::move(tasks), {.strategy = Strategy::analytic}, level);
  const std::vector<TaskTuner>& tuned = run.tuner.tasks();
  EXPECT_TRUE(tuned[0].has_converged());
  EXPECT_GT(tuned[1].new_trials(), 3 * tuned[0].new_trials());
  EXPECT_GT(tuned[2].new_trials(), 3 * tuned[0].new_trials());
}

TEST(Tuner, SoonTriesAnOptionThatTheAnalyticModelDislikes) {
  const TuningTask task = matmul(192);
  ASSERT_THAT(default_of(task), testing::Not(testing::HasSubstr("prefetch")));
  const Simulation run({task}, {.trials = 24}, [&](const std::string& schedule, bool) {
    return Measurement{.ratio = schedule.find("prefetch") == std::string::npos ? 1 : 0.8};
  });
  EXPECT_EQ(run.leader().ratio, 0.8);
}

TEST(Tuner, GoesOnWhenTheDefaultIsWrong) {
  const std::string wrong = default_of(matmul(96));
  const Simulation run({matmul(96)}, {.trials = 20}, [&](const std::string& schedule, bool) {
    return schedule == wrong ? Measurement{.failure = Failure::wrong_result}
                             : Measurement{.ratio = 0.5};
  });
  EXPECT_EQ(run.leader().ratio, 0.5);
  EXPECT_EQ(std::count(run.tried.begin(), run.tried.end(), wrong), 1);
}

TEST(CostModel, LearnsWhatTheAnalyticModelMisses) {
  // The second feature doubles the time, on two tasks whose estimates are far apart.
  std::vector<std::vector<Observation>> tasks(2);
  for (int i = 0; i < 80; ++i) {
    const auto hidden = static_cast<float>(i / 2 % 2);
    const double known = 1 + i / 100.0;
    tasks[i % 2].push_back({{known * (i % 2 == 0 ? 1e-3 : 1), {static_cast<float>(i % 7), hidden}},
                            known * (1 + hidden)});
  }
  const Estimate looks_fast{1.2, {3, 1}};
  const Estimate is_fast{1.5, {3, 0}};
  const std::vector<const Estimate*> unseen{&looks_fast, &is_fast};
  CostModel model;
  EXPECT_LT(model.predict(unseen)[0], model.predict(unseen)[1]);
  model.train(tasks);
  EXPECT_NEAR(std::exp(model.predict(unseen)[0] - model.predict(unseen)[1]), 2.4 / 1.5, 0.1);
}

TEST(CostModel, AnUpdateAddsNewLessonsToTheOld) {
  // Each of two features doubles the time, but the second is seen only after training.
  std::vector<std::vector<Observation>> tasks(1);
  const auto observe = [&](float first, float second) {
    tasks[0].insert(tasks[0].end(), 40, {{1, {first, second}}, (1.0 + first) * (1.0 + second)});
  };
  CostModel model;
  const auto slowdown = [&](float first, float second) {
    const Estimate neither{1, {0, 0}};
    const Estimate asked{1, {first, second}};
    const std::vector<double> scores = model.predict(std::vector{&neither, &asked});
    return std::exp(scores[1] - scores[0]);
  };
  observe(0, 0);
  observe(1, 0);
  model.train(tasks);
  EXPECT_NEAR(slowdown(0, 1), 1, 0.01);
  observe(0, 1);
  model.update(tasks);
  EXPECT_NEAR(slowdown(1, 0), 2, 0.15);
  EXPECT_NEAR(slowdown(0, 1), 2, 0.15);
}

}  // namespace
}  // namespace hone
