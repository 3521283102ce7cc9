#include "session/planning/other_targets.h"

#include <gmock/gmock.h>

#include "compiler/backends/compile_kernel.h"
#include "compiler/emit/llvm/described_target.h"
#include "compiler/frontend/parse_program.h"
#include "runtime/target/identity.h"
#include "session/model/runs.h"
#include "session/model/stored_task.h"
#include "session/planning/plan_kernels.h"
#include "session/tuning/tuning_tasks.h"
#include "tests/fixtures/scratch_folder.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* floats = "fn main(a: f32[96, 256], b: f32[256, 192]) { return matmul(a, b) }";
constexpr const char* bytes = R"(
  kernel product(a: u8[96, 256], b: i8[256, 192]) -> (y: i32[96, 192]) {
    y[i < 96, j < 192] = sum(i32(a[i, r]) * i32(b[r, j]) for r < 256)
  }
  fn main(a: u8[96, 256], b: i8[256, 192]) { return product(a, b) })";

Target without(Target target, const std::string& prefix) {
  std::erase_if(target.features, [&](const std::string& name) { return name.starts_with(prefix); });
  return target;
}

class OtherTargets : public testing::Test {
 protected:
  void record(const Model& model, const Schedule& schedule, double ratio) {
    const Measurement measured{.samples = {ratio}, .ratio = ratio, .confirmed = true};
    database.add(stored_task(model, tasks_of(model, {{}}).at(0)),
                 {{{to_text(schedule), measured, generator_version}}});
  }

  /// Stores a winner that is not the default.
  Schedule tune(const char* program, const Target& target, double ratio = 0.5) {
    const Model model = prepare_model(parse_program(program), target);
    const Schedule winner =
        parse_schedule(target.gpu ? "stage sum0 loops block i0/1, block i1/16, thread i1/1, r0/1"
                                  : fmt::format("stage sum0 loops i0/1, i1/{0}, r0/1 vector i1/{0}",
                                                target.vector_bytes() / 4));
    record(model, default_schedule(model.kernels.at(0).kernel, target), 1);
    record(model, winner, ratio);
    return winner;
  }

  KernelPlan plan(const char* program, const Target& target) const {
    return plan_kernels(prepare_model(parse_program(program), target),
                        {.target = {.database = folder / "tuning.db"}})
        .at(0);
  }

  bool is_tuned(const char* program, const Target& target) const {
    return plan(program, target).origin == ScheduleOrigin::tuned;
  }

  ScratchFolder folder;
  Database database = Database::open(folder / "tuning.db");
  const Target cpu = described_target("x86_64-linux-gnu", "sapphirerapids");
  const Target gpu = described_target("x86_64-linux-gnu", "sm_86");
};

TEST_F(OtherTargets, TheTextOfAnIdentityNeverChanges) {
  EXPECT_EQ(identity_of(cpu), "x86_64-linux-gnu:sapphirerapids vectors=64 threads=4");
  EXPECT_EQ(identity_of(gpu), "cuda:generic capability=86 units=40");
}

TEST_F(OtherTargets, CachesAndFeaturesOrphanNothing) {
  tune(floats, without(cpu, "avx512bf16"));
  Target other = without(without(cpu, "avx512vnni"), "avxvnni");
  other.l1_bytes *= 2;
  other.l2_bytes *= 2;
  other.l3_bytes = 0;
  EXPECT_TRUE(is_tuned(floats, cpu));
  EXPECT_TRUE(is_tuned(floats, other));
}

TEST_F(OtherTargets, ADriverOrphansNothing) {
  Target mesa = gpu;
  mesa.gpu->name = "AMD Radeon RX 6800 (navi21, LLVM 15.0.6, DRM 3.49, 6.1.0)";
  tune(floats, gpu);
  tune(floats, mesa);
  Target newer = gpu;
  newer.gpu->ptx += 10;
  mesa.gpu->name = "AMD Radeon RX 6800 (navi21, LLVM 19.1.7, DRM 3.61, 6.12.0)";
  EXPECT_TRUE(is_tuned(floats, newer));
  EXPECT_TRUE(is_tuned(floats, mesa));
  mesa.gpu->name = "AMD Radeon RX 6900 (navi21, LLVM 19.1.7, DRM 3.61, 6.12.0)";
  EXPECT_FALSE(is_tuned(floats, mesa));
}

TEST_F(OtherTargets, ARecordThatNeedsAMissingLimitIsPassedOver) {
  const Model model = prepare_model(parse_program(floats), gpu);
  const auto with_threads = [](int threads) {
    return parse_schedule(
        fmt::format("stage sum0 loops block i0/1, block i1/{}, thread i1/1, r0/1", threads));
  };
  record(model, with_threads(192), 0.5);
  record(model, with_threads(32), 0.9);
  EXPECT_EQ(plan(floats, gpu).variants.at(0).schedule, with_threads(192));
  Target limited = gpu;
  limited.gpu->block_threads = 64;
  EXPECT_EQ(plan(floats, limited).variants.at(0).schedule, with_threads(32));
}

TEST_F(OtherTargets, ARecordWhoseInstructionIsMissingIsPassedOver) {
  const Model model = prepare_model(parse_program(bytes), cpu);
  const auto naming = [](const char* instruction) {
    return parse_schedule(fmt::format(
        "stage sum0 loops i1/16, i0/4, r0/4 vector i1/16 using {} pack x1", instruction));
  };
  record(model, naming("pmaddwd"), 0.5);
  record(model, naming("vpdpbusd"), 0.9);
  EXPECT_EQ(plan(bytes, cpu).variants.at(0).schedule, naming("pmaddwd"));
  EXPECT_EQ(plan(bytes, without(cpu, "avx512bw")).variants.at(0).schedule, naming("vpdpbusd"));
}

TEST_F(OtherTargets, VectorWidthsAreRankedApart) {
  const Target masked = without(cpu, "avx512");
  const Schedule narrow = tune(floats, masked, 0.3);
  EXPECT_FALSE(is_tuned(floats, cpu));
  EXPECT_THAT(plan(floats, cpu).reason, HasSubstr("avx512f"));
  const Schedule wide = tune(floats, cpu, 0.9);
  EXPECT_EQ(plan(floats, cpu).variants.at(0).schedule, wide);
  EXPECT_EQ(plan(floats, masked).variants.at(0).schedule, narrow);
}

TEST_F(OtherTargets, DotProductsMatterToQuantisedKernels) {
  tune(bytes, without(without(cpu, "avx512vnni"), "avxvnni"));
  EXPECT_FALSE(is_tuned(bytes, cpu));
  EXPECT_THAT(plan(bytes, cpu).reason, HasSubstr("avx512vnni"));
}

TEST_F(OtherTargets, CachesTellApartCoresOfOneName) {
  for (const char* name : {"generic", "alderlake"}) {
    Target core = described_target("x86_64-linux-gnu", name);
    tune(floats, core);
    core.l3_bytes *= 2;
    EXPECT_TRUE(is_tuned(floats, core));
    core.l1_bytes = 48 << 10;
    EXPECT_THAT(plan(floats, core).reason, HasSubstr("l1_bytes"));
  }
}

TEST_F(OtherTargets, AnotherThreadCountSeedsTheSearchButIsNotCompiledUnmeasured) {
  Target fewer = cpu;
  fewer.threads = 3;
  fewer.l3_bytes *= 2;
  const Schedule far = tune(floats, without(cpu, "avx512"), 0.1);
  const Schedule near = tune(floats, fewer);
  tune(floats, gpu);
  const Model model = prepare_model(parse_program(floats), cpu);
  EXPECT_THAT(load_task(database, model, tasks_of(model, {{}}).at(0), false).suggestions,
              testing::ElementsAre(to_text(near), to_text(far)));
  const KernelPlan planned = plan(floats, cpu);
  EXPECT_EQ(planned.origin, ScheduleOrigin::analytic);
  EXPECT_THAT(planned.reason, testing::AllOf(HasSubstr("pass --threads 3, or run `hone tune`"),
                                             Not(HasSubstr("l3_bytes"))));
}

}  // namespace
}  // namespace hone
