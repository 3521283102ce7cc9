#include "api/transfer.h"

#include <gmock/gmock.h>

#include "api/compile.h"
#include "api/stored_task.h"
#include "api/tuning_tasks.h"
#include "api/verdict.h"
#include "compiler/codegen/compile_kernel.h"
#include "compiler/frontend/parse_program.h"
#include "tests/fixtures/scratch_folder.h"

namespace hone {
namespace {

Model matmul(int rows) {
  const Target target{
      "x86_64-linux-gnu", "haswell", {"avx", "avx2", "fma"}, 32 << 10, 1 << 20, 8 << 20, 1};
  return prepare_model(parse_program(fmt::format(R"(
    kernel product(x: f32[m, 64], w: f32[64, 64]) -> (y: f32[m, 64]) {{
      y[i < m, j < 64] = sum(x[i, r] * w[r, j] for r < 64)
    }}
    fn main(x: f32[{0}, 64], w: f32[64, 64]) -> f32[{0}, 64] {{ return product(x, w) }})",
                                                 rows)),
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
    return stored_task(model, tasks_of(model, {}).at(0));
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

  TuningTask start_of(const Model& model, bool retune) const {
    return load_task(database, model, tasks_of(model, {}).at(0), 0, retune);
  }

  ScratchFolder folder;
  CompileOptions options{.target = {.database = folder / "tuning.db"}};
  Database database = Database::open(options.target.database);
};

TEST_F(StoredResults, ANeighboursWinnerIsUsedOnlyIfItShouldBeatTheDefault) {
  record(matmul(120), 0, 1);
  EXPECT_EQ(plan(matmul(240)).origin, ScheduleOrigin::analytic);
  record(matmul(120), 1, 0.1);
  const KernelPlan transferred = plan(matmul(240));
  EXPECT_EQ(transferred.origin, ScheduleOrigin::transferred);
  EXPECT_NE(transferred.variants.at(0).schedule, variation(matmul(240), 0));
}

TEST_F(StoredResults, TuningStartsFromTheNearestShapesAndLearnsFromAll) {
  record(matmul(24), 1, 0.9);
  record(matmul(200), 2, 0.9);
  EXPECT_THAT(start_of(matmul(240), false).suggestions,
              testing::ElementsAre(variation(matmul(200), 2), variation(matmul(24), 1)));
  EXPECT_THAT(load_background(database, matmul(240), {}),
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

TEST_F(StoredResults, CompilingObeysTheVerdictUntilAnotherScheduleWins) {
  const Model model = matmul(120);
  record(model, 0, 1);
  record(model, 1, 0.9);
  EXPECT_EQ(plan(model).variants.at(0).schedule, variation(model, 1));

  Verdict(database, model)
      .revise(database, model, {.keeps_old = true}, {task_key(task_of(model))},
              {{task_key(task_of(model)),
                {to_text(variation(model, 1)), to_text(variation(model, 0))}}});
  EXPECT_EQ(plan(model).variants.at(0).schedule, variation(model, 0));
  EXPECT_EQ(plan(model).origin, ScheduleOrigin::tuned);

  Verdict(database, model).revise(database, model, {}, {"a task at another size"}, {});
  EXPECT_EQ(plan(model).variants.at(0).schedule, variation(model, 0));

  record(model, 2, 0.8);
  EXPECT_EQ(plan(model).variants.at(0).schedule, variation(model, 2));
}

TEST(WholeModel, KeepsTheOldChoicesOnlyWhenTheNewAreSlower) {
  Model model = matmul(240);
  model.target = host_target();
  model.target.threads = 1;
  const std::string fast = to_text(default_schedule(model.kernels[0].kernel, model.target));
  const std::string scalar = "stage sum0 loops i0/1, i1/1, r0/1\n";
  const auto compare = [&](const std::string& before, const std::string& after) {
    return compare_choices(model, {}, {before}, {after},
                           std::chrono::steady_clock::time_point::max(), {})
        .value();
  };
  EXPECT_TRUE(compare(fast, scalar).keeps_old);
  EXPECT_FALSE(compare(scalar, fast).keeps_old);
}

}  // namespace
}  // namespace hone
