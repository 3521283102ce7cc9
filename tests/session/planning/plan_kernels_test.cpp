#include <gtest/gtest.h>

#include <numeric>

#include "compiler/backends/compile_kernel.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/kernel/canonical.h"
#include "database/database.h"
#include "runtime/vm/module_file.h"
#include "session/compiling/compile.h"
#include "session/model/runs.h"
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

  /// Those for the sizes that were tuned or asked for.
  std::vector<Schedule> planned_schedules() const {
    const KernelPlan planned = plan();
    std::vector<Schedule> schedules;
    for (size_t i = 0; i < planned.wanted; ++i) schedules.push_back(planned.variants[i].schedule);
    return schedules;
  }

  size_t copies_of_the_weight() const {
    return vm::read_module(compile(model, {plan()})).weights.size();
  }

  static Model dense(const Target& target) {
    std::vector<int> weight(size_t{128} * 96);
    std::iota(weight.begin(), weight.end(), 0);
    return prepare_model(parse_program(fmt::format(R"(
      kernel dense(x: f32[m, 96], w: f32[128, 96]) -> (y: f32[m, 128]) {{
        y[i < m, j < 128] = sum(x[i, r] * w[j, r] for r < 96)
      }}
      fn main(x: f32[seq, 96]) -> f32[seq, 128] {{
        w: f32[128, 96] = constant([{}])
        return dense(x, w)
      }})",
                                                   fmt::join(weight, ", "))),
                         target);
  }

  ScratchFolder folder;
  CompileOptions options{.target = {.database = folder / "tuning.db"}};
  Model model = dense(host_target());
};

TEST_F(Planning, ListsATaskForEachSize) {
  const std::vector<ModelTask> tasks = tasks_of(model, {{{{"seq", 32}}}, {{{"seq", 128}}}});
  ASSERT_EQ(tasks.size(), 2);
  EXPECT_EQ(tasks[0].name, "dense[seq=32]");
  EXPECT_EQ(tasks[1].sizes, (Dimensions{{"n0", 128}}));
  EXPECT_EQ(tasks[1].calls, 0.5);
}

TEST_F(Planning, UsesEveryRecordedSizeOrThoseAskedFor) {
  record(32, to_text(schedule(2, 4)), 0.5, true);
  record(128, to_text(schedule(4, 4)), 0.5, true);
  EXPECT_EQ(plan().origin, ScheduleOrigin::tuned);
  EXPECT_THAT(planned_schedules(), ElementsAre(schedule(2, 4), schedule(4, 4)));
  options.sizes = {{{"seq", 128}}};
  EXPECT_THAT(planned_schedules(), ElementsAre(schedule(4, 4)));
  options.sizes = {{{"seq", 77}}, {{"seq", 128}}};
  EXPECT_EQ(plan().origin, ScheduleOrigin::analytic);
  EXPECT_THAT(plan().reason, HasSubstr("seq=77"));
  EXPECT_THAT(planned_schedules(), ElementsAre(schedule(4, 4), testing::Ne(schedule(4, 4))));
  options.untuned = true;
  EXPECT_THAT(planned_schedules(), testing::Each(testing::Ne(schedule(4, 4))));
}

TEST_F(Planning, WithNoFlagSmallAndLargeSizesHaveVariantsThatShareTheWeight) {
  std::vector<int64_t> sizes;
  std::set<std::string> schedules;
  for (const SizeVariant& variant : plan().variants) {
    sizes.push_back(variant.sizes.at("n0"));
    schedules.insert(to_text(variant.schedule));
  }
  EXPECT_THAT(sizes, testing::UnorderedElementsAre(1, 8, 64, 512));
  EXPECT_GT(schedules.size(), 1);
  EXPECT_EQ(copies_of_the_weight(), 1);
}

TEST_F(Planning, AWinnerServesOnlyItsOwnSize) {
  const std::vector<SizeVariant> untuned = plan().variants;
  record(7, to_text(schedule(7, 4)), 0.5, true);
  const std::vector<SizeVariant> tuned = plan().variants;
  EXPECT_TRUE(std::ranges::equal(std::span(tuned).subspan(1), untuned, {}, &SizeVariant::schedule,
                                 &SizeVariant::schedule));
  const vm::Executable module = vm::read_module(compile(model, {plan()}));
  for (const vm::Variant& variant : module.functions.at(0).code.at(0).variants)
    EXPECT_EQ(variant.is_exact, variant.extents.at(0) == 7);
}

TEST_F(Planning, SizesShareAPackingOnlyIfThatCostsLittle) {
  record(32, to_text(schedule(2, 4)), 0.50, true);
  record(128, to_text(schedule(4, 2)), 0.50, true);
  record(128, to_text(schedule(3, 4)), 0.60, true);
  EXPECT_THAT(planned_schedules(), ElementsAre(schedule(2, 4), schedule(4, 2)));
  record(128, to_text(schedule(4, 4)), 0.51, true);
  EXPECT_THAT(planned_schedules(), ElementsAre(schedule(2, 4), schedule(4, 4)));
}

TEST(Threads, AKernelWhoseOnlyLongAxisIsSymbolicUsesThem) {
  Target target = host_target();
  target.threads = 2;
  for (const char* body : {"relu(x)", "x * x + x", "sum(x)"}) {
    const Model model = prepare_model(
        parse_program(fmt::format("fn main(x: f32[n]) {{ return {} }}", body)), target);
    const KernelPlan plan = plan_kernels(model, {.untuned = true}).at(0);
    const auto size = [](const SizeVariant& variant) { return variant.sizes.at("n0"); };
    EXPECT_THAT(to_text(std::ranges::max(plan.variants, {}, size).schedule), HasSubstr("parallel"))
        << body;
  }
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
