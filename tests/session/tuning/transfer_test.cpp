#include "session/tuning/transfer.h"

#include <gmock/gmock.h>

#include "compiler/backends/compile_kernel.h"
#include "compiler/frontend/parse_program.h"
#include "database/exchange.h"
#include "database/upkeep.h"
#include "session/model/runs.h"
#include "session/model/stored_task.h"
#include "session/planning/plan_kernels.h"
#include "session/planning/verdict.h"
#include "session/tuning/model_check.h"
#include "session/tuning/tuning_tasks.h"
#include "tests/fixtures/scratch_folder.h"

namespace hone {
namespace {

/// With several calls, its kernel's trials do not time the whole model.
Model matmul(int rows, int calls = 1) {
  std::string result = "x";
  for (int call = 0; call < calls; ++call) result = fmt::format("product({}, w)", result);
  const Target target{
      "x86_64-linux-gnu", "haswell", {"avx", "avx2", "fma"}, 32 << 10, 1 << 20, 8 << 20, 1};
  return prepare_model(parse_program(fmt::format(R"(
    kernel product(x: f32[m, 64], w: f32[64, 64]) -> (y: f32[m, 64]) {{
      y[i < m, j < 64] = sum(x[i, r] * w[r, j] for r < 64)
    }}
    fn main(x: f32[{0}, 64], w: f32[64, 64]) -> f32[{0}, 64] {{ return {1} }})",
                                                 rows, result)),
                       target);
}

/// Stores made-up results, and sees what compiling and tuning make of them.
class StoredResults : public testing::Test {
 protected:
  /// The default with another option of its first choice, the register tile.
  static Schedule variation(const Model& model, size_t shift) {
    const Space space(model.kernels[0].kernel, model.target);
    Point point = space.best_points().front();
    const size_t count = space.families()[point.family].choices[0].options.size();
    point.options[0] = (point.options[0] + shift) % count;
    return space.schedule_at(point);
  }

  static StoredTask task_of(const Model& model) {
    return stored_task(model, tasks_of(model, {{}}).at(0));
  }

  void record(const Model& model, size_t shift, double ratio, int generator = generator_version) {
    const StoredTrial trial{to_text(variation(model, shift)),
                            {.samples = {ratio}, .ratio = ratio, .confirmed = true},
                            generator,
                            "",
                            shift == 0};
    database.add(task_of(model), {&trial, 1});
  }

  KernelPlan plan(const Model& model) const { return plan_kernels(model, options).at(0); }

  tuner::TuningTask start_of(const Model& model, bool retune) const {
    return load_task(database, model, tasks_of(model, {{}}).at(0), retune);
  }

  ScratchFolder folder;
  CompileOptions options{.target = {.database = folder / "tuning.db"}};
  Database database = Database::open(options.target.database);
};

TEST_F(StoredResults, ANeighboursWinnerIsNeverUsedUnmeasured) {
  record(matmul(120), 1, 0.1);
  const KernelPlan planned = plan(matmul(121));
  EXPECT_EQ(planned.origin, ScheduleOrigin::analytic);
  EXPECT_EQ(planned.variants.at(0).schedule, variation(matmul(121), 0));
}

TEST_F(StoredResults, TuningStartsFromTheNearestShapesAndLearnsFromAll) {
  record(matmul(24), 1, 0.9);
  record(matmul(200), 2, 0.9);
  EXPECT_THAT(
      start_of(matmul(240), false).suggestions,
      testing::ElementsAre(to_text(variation(matmul(200), 2)), to_text(variation(matmul(24), 1))));
  EXPECT_THAT(load_background(database, matmul(240).target, {}).at("kernel"),
              testing::ElementsAre(testing::SizeIs(1), testing::SizeIs(1)));
}

TEST_F(StoredResults, AnOlderGeneratorsWinnerIsRecheckedRatherThanBelieved) {
  const Model model = matmul(120);
  record(model, 1, 0.9, generator_version - 1);
  EXPECT_TRUE(start_of(model, false).earlier.empty());
  EXPECT_THAT(start_of(model, false).to_recheck,
              testing::ElementsAre(to_text(variation(model, 1))));
  record(model, 0, 1);
  EXPECT_EQ(start_of(model, false).earlier.size(), 1U);
  EXPECT_TRUE(start_of(model, true).earlier.empty());
}

class Checks : public StoredResults {
 protected:
  /// Does what a tuning run does, which finds the variation `shift`, and then has it judged.
  void tune(const Model& tuned, size_t shift, double ratio, std::optional<KeptSchedules> kept) {
    Verdict verdict(database, tuned);
    verdict.hold(database, key);
    verdict.store(database);
    record(tuned, 0, 1);
    record(tuned, shift, ratio);
    if (kept == KeptSchedules::fresh) {
      verdict.accept(database, key);
    } else if (kept) {
      verdict.reject(database, key, kept == KeptSchedules::untuned);
    }
    verdict.store(database);
  }

  bool uses(const Model& compiled, size_t shift) const {
    return plan(compiled).variants.at(0).schedule == variation(compiled, shift);
  }

  Model model = matmul(120, 2);
  Model other = matmul(120, 3);
  std::string key = task_key(task_of(model));
};

TEST_F(Checks, AWinnerWaitsForTheWholeModelsCheck) {
  tune(model, 1, 0.9, std::nullopt);
  EXPECT_TRUE(uses(model, 0));
  EXPECT_TRUE(uses(other, 0));
  EXPECT_TRUE(uses(matmul(120), 1));
  EXPECT_THAT(plan(model).reason, testing::HasSubstr("whole model"));
  EXPECT_TRUE(plan(model).lacks_tuning());

  tune(model, 1, 0.9, KeptSchedules::fresh);
  EXPECT_TRUE(uses(model, 1));
  EXPECT_TRUE(uses(other, 1));
  EXPECT_EQ(plan(model).reason, "");
}

TEST_F(Checks, ARejectionGoesBackToTheEarlierWinnerOrTheDefault) {
  tune(model, 1, 0.9, KeptSchedules::fresh);
  tune(model, 2, 0.8, KeptSchedules::old);
  EXPECT_TRUE(uses(model, 1));
  EXPECT_TRUE(uses(other, 1));
  tune(model, 2, 0.8, KeptSchedules::untuned);
  EXPECT_TRUE(uses(model, 0));
  EXPECT_EQ(plan(model).origin, ScheduleOrigin::tuned);
  tune(model, 3, 0.7, KeptSchedules::fresh);
  EXPECT_TRUE(uses(model, 3));
}

TEST_F(Checks, TuningAnotherModelLeavesACheckedOneAsItIs) {
  tune(model, 1, 0.9, KeptSchedules::fresh);
  tune(other, 2, 0.8, KeptSchedules::fresh);
  EXPECT_TRUE(uses(model, 1));
  EXPECT_TRUE(uses(other, 2));
}

TEST_F(Checks, ARejectionOutlastsTheGeneratorThatItWasMadeUnder) {
  record(model, 0, 1, generator_version - 1);
  record(model, 1, 0.9, generator_version - 1);
  Verdict verdict(database, model);
  verdict.reject(database, key, true);
  verdict.store(database);
  EXPECT_TRUE(uses(model, 0));
}

TEST_F(Checks, TheTimeThatACheckNeededCanBeForgotten) {
  for (const double seconds : {30, 0}) {
    Verdict verdict(database, model);
    verdict.time_to_check = std::chrono::duration<double>(seconds);
    verdict.store(database);
    EXPECT_EQ(Verdict(database, model).time_to_check.count(), seconds);
  }
}

TEST_F(Checks, MergingAndPruningKeepEveryOutcome) {
  tune(model, 1, 0.5, KeptSchedules::untuned);
  Database first = std::exchange(database, Database::open(folder / "second.db"));
  tune(model, 2, 0.9, KeptSchedules::fresh);
  tune(model, 3, 0.8, KeptSchedules::fresh);
  merge(first, database);
  prune(first, generator_version);
  EXPECT_TRUE(uses(model, 3));
}

TEST(WholeModel, KeepsTheNewSchedulesOnlyIfTheyLoseToNeither) {
  const auto kept = [](double untuned, double old, double fresh) {
    const auto steady = [](double time) {
      return summarize(std::vector(8, std::vector{Milliseconds(time)}));
    };
    return choose_schedules(steady(untuned), steady(old), steady(fresh));
  };
  EXPECT_EQ(kept(10, 9, 8), KeptSchedules::fresh);
  EXPECT_EQ(kept(10, 10, 10.05), KeptSchedules::fresh);
  EXPECT_EQ(kept(10, 8, 9), KeptSchedules::old);
  EXPECT_EQ(kept(10, 12, 11), KeptSchedules::untuned);
}

}  // namespace
}  // namespace hone
