#include <gtest/gtest.h>

#include "api/compile.h"
#include "compiler/codegen/compile_kernel.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/kernel/canonical.h"
#include "database/database.h"
#include "runtime/vm/module_file.h"
#include "tests/fixtures/refusal.h"
#include "tests/fixtures/scratch_folder.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// One kernel with a constant and a symbolic size, and a database to put its records in.
class Planning : public testing::Test {
 protected:
  /// `lanes` decides how the weight is packed, and `rows` does not.
  static Schedule schedule(int64_t rows, int64_t lanes) {
    return {.stages = {{.stage = "sum0",
                        .loops = {{"i0", rows}, {"i1", lanes}, {"r0"}},
                        .vector_axis = "i1",
                        .lanes = lanes,
                        .packs = {{"x1"}}}}};
  }

  void record(int64_t size, const std::string& text, double ratio, bool confirmed,
              int generator = generator_version) const {
    const ModelKernel& kernel = model.kernels[0];
    const StoredTrial trial{
        text, {.samples = {ratio}, .ratio = ratio, .confirmed = confirmed}, generator};
    Database::open(options.target.database)
        .add(
            {kernel.name, kernel.text, structure_text(kernel.kernel), {{"n0", size}}, model.target},
            {&trial, 1});
  }

  KernelPlan plan() const { return plan_kernels(model, options).at(0); }

  std::vector<Schedule> planned_schedules() const {
    std::vector<Schedule> schedules;
    for (const SizeVariant& variant : plan().variants) schedules.push_back(variant.schedule);
    return schedules;
  }

  ScratchFolder folder;
  CompileOptions options{.target = {.database = folder / "tuning.db"}};
  Model model = prepare_model(parse_program(R"(
    kernel dense(x: f32[m, 2], w: f32[8, 2]) -> (y: f32[m, 8]) {
      y[i < m, j < 8] = sum(x[i, r] * w[j, r] for r < 2)
    }
    fn main(x: f32[seq, 2]) -> f32[seq, 8] {
      w: f32[8, 2] = constant([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0,
                               9.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
      return dense(x, w)
    })"),
                              host_target());
};

TEST_F(Planning, ListsATaskForEachSize) {
  const std::vector<ModelTask> tasks = tasks_of(model, {{"seq", {128, 32, 128}}});
  ASSERT_EQ(tasks.size(), 2);
  EXPECT_EQ(tasks[0].name, "dense[seq=32]");
  EXPECT_EQ(tasks[1].sizes, (Dimensions{{"n0", 128}}));
  EXPECT_EQ(tasks[1].calls, 0.5);
  EXPECT_REFUSED(tasks_of(model, {}), "--dim seq=");
}

TEST_F(Planning, UsesEveryRecordedSizeOrThoseAskedFor) {
  record(32, to_text(schedule(2, 4)), 0.5, true);
  record(128, to_text(schedule(4, 4)), 0.5, true);
  EXPECT_EQ(plan().origin, ScheduleOrigin::tuned);
  EXPECT_THAT(planned_schedules(), ElementsAre(schedule(2, 4), schedule(4, 4)));
  options.sizes = {{"seq", {128}}};
  EXPECT_THAT(planned_schedules(), ElementsAre(schedule(4, 4)));
  options.sizes = {{"seq", {77, 128}}};
  EXPECT_EQ(plan().origin, ScheduleOrigin::transferred);
  EXPECT_THAT(plan().reason, HasSubstr("seq=77"));
  options.untuned = true;
  EXPECT_EQ(plan().origin, ScheduleOrigin::analytic);
}

TEST_F(Planning, SizesShareThePackingThatCostsLeast) {
  record(32, to_text(schedule(2, 2)), 0.50, true);
  record(32, to_text(schedule(2, 4)), 0.51, false);
  record(128, to_text(schedule(4, 4)), 0.50, true);
  record(128, to_text(schedule(4, 2)), 0.60, false);
  EXPECT_THAT(planned_schedules(), ElementsAre(schedule(2, 4), schedule(4, 4)));
  EXPECT_EQ(vm::read_module(compile(model, {plan()})).weights.size(), 1);
}

TEST_F(Planning, AnOlderWinnerServesWhileItIsLegal) {
  Schedule illegal = schedule(2, 4);
  illegal.stages[0].vector_axis = "gone";
  record(32, to_text(illegal), 0.4, true, generator_version - 1);
  EXPECT_EQ(plan().origin, ScheduleOrigin::analytic);
  record(32, to_text(schedule(2, 4)), 0.5, true, generator_version - 1);
  EXPECT_THAT(planned_schedules(), ElementsAre(schedule(2, 4)));
}

TEST_F(Planning, NamesTheFieldAndFlagOfASimilarTarget) {
  model.target.threads = 3;
  record(32, to_text(schedule(2, 4)), 0.5, true);
  model.target.threads = 1;
  EXPECT_NE(plan().origin, ScheduleOrigin::tuned);
  EXPECT_THAT(plan().reason, HasSubstr("threads (3 there, 1 here); pass --threads 3"));
  model.target.cpu = "another";
  EXPECT_THAT(plan().reason, testing::AllOf(HasSubstr("cpu ("), HasSubstr("pass --target")));
}

}  // namespace
}  // namespace hone
