// Whole search spaces on instructions that this machine may lack.

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "compiler/backends/backend.h"
#include "compiler/backends/compile_kernel.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/backends/cpu/amx_model.h"
#include "tests/compiler/backends/cpu/instruction_cases.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

using testing::HasSubstr;

/// The types of a product's factors and of its sums.
using Types = std::array<const char*, 3>;

std::vector<Kernel> products_of(const Types& types) {
  std::vector<Kernel> kernels;
  for (const char* text : {
           R"(kernel k(x: {0}[37, 192], const w: {1}[192, 41]) -> (y: {2}[37, 41]) {{
                s[i < 37, j < 41] = sum({2}(x[i, r]) * {2}(w[r, j]) for r < 192)
                y[i, j] = max(s[i, j], {2}(0)) }})",
           R"(kernel k(x: {0}[2, m, 48], w: {1}[2, n, 48]) -> (y: {2}[2, m, n]) {{
                y[b, i, j] = sum({2}(w[b, j, r]) * {2}(x[b, i, r]) for r < 48) }})",
           R"(kernel k(x: {0}[5, 18, 32], const w: {1}[24, 32, 3, 3]) -> (y: {2}[3, 9, 24]) {{
                p[h < 7, v < 20, c < 32] =
                    select(0 < h & h < 6 & 0 < v & v < 19, x[h - 1, v - 1, c], {0}(0))
                y[h, v, o] = sum({2}(p[2 * h + r, 2 * v + s, c]) * {2}(w[o, c, r, s])
                                 for c < 32, r < 3, s < 3) }})"}) {
    kernels.push_back(parse_kernel(fmt::format(fmt::runtime(text), types[0], types[1], types[2])));
  }
  return kernels;
}

bool uses(const Schedule& schedule, const std::string& row) {
  return std::ranges::count(schedule.stages, row, &StageSchedule::instruction) > 0;
}

/// Runs the best schedule that uses the row, and some at random.
void check_space(const std::string& row, const Types& types, const Target& target) {
  constexpr size_t schedules_of_each = 3;
  const Bindings sizes{{"m", 43}, {"n", 37}};
  const char* seed = std::getenv("HONE_FIRST_SEED");
  std::mt19937_64 random(seed != nullptr ? std::stoul(seed) : 0);
  for (const Kernel& kernel : products_of(types)) {
    const Space space(kernel, target, {.sizes = sizes});
    const std::vector<Tensor> inputs = extreme_inputs(kernel, sizes);
    const std::vector<Tensor> expected = interpret(kernel, inputs, sizes);
    Point point = space.best_points().front();
    size_t checked = 0;
    for (int draw = 0; draw < 2000 && checked < schedules_of_each; ++draw) {
      if (const Schedule schedule = space.schedule_at(point); uses(schedule, row)) {
        ASSERT_TRUE(agree(run_compiled(kernel, schedule, target, inputs, sizes), expected))
            << to_text(kernel) << to_text(schedule);
        ++checked;
      }
      point = {random() % space.families().size()};
      for (const Choice& choice : space.families()[point.family].choices)
        point.options.push_back(random() % choice.options.size());
    }
    EXPECT_EQ(checked, schedules_of_each) << to_text(kernel);
  }
}

class ArmUnits : public testing::Test {
 protected:
  void SetUp() override {
    if (!runs_here(target)) GTEST_SKIP() << "it needs qemu-user and a compiler for Arm";
  }

  Target target = arm("neoverse-v1");
};

TEST_F(ArmUnits, SumBytes) { check_space("smmla", {"i8", "i8", "i32"}, target); }

TEST_F(ArmUnits, SumBf16) { check_space("bfmmla", {"bf16", "bf16", "f32"}, target); }

TEST_F(ArmUnits, SumF16) { check_space("fmlal", {"f16", "f16", "f32"}, target); }

TEST_F(ArmUnits, MultiplyEncodedWeights) {
  const Kernel kernel =
      parse_kernel(R"(kernel k(x: i32[5, 12], const w: u32[12, 19]) -> (y: i32[5, 19]) {
    y[i, j] = sum(dot4(w[r, j] & u32(252645135), x[i, r]) +
                  dot4(w[r, j], x[i, r]) for r < 12) })");
  const Schedule schedule = parse_schedule("stage y loops j/8, i/2, r/1 vector j/4 pack w");
  EXPECT_THAT(list_kernel(kernel, schedule, target, "k", Listing::assembly), HasSubstr("sdot"));
  const std::vector<Tensor> inputs = extreme_inputs(kernel);
  EXPECT_TRUE(agree(run_compiled(kernel, schedule, target, inputs), interpret(kernel, inputs)));
}

Kernel dense(const Types& types, int rows) {
  return parse_kernel(
      fmt::format(R"(kernel k(x: {0}[{3}, 768], const w: {1}[768, 768]) -> (y: {2}[{3}, 768]) {{
      y[i, j] = sum({2}(x[i, r]) * {2}(w[r, j]) for r < 768) }})",
                  types[0], types[1], types[2], rows));
}

TEST(MatrixUnits, AreTheDefaultForManyRowsAndNotForOne) {
  for (const auto& [row, types, target] :
       {std::tuple{"amx_int8", Types{"u8", "i8", "i32"}, x86("sapphirerapids")},
        {"amx_bf16", {"bf16", "bf16", "f32"}, x86("sapphirerapids")},
        {"smmla", {"i8", "i8", "i32"}, arm("neoverse-v1")},
        {"bfmmla", {"bf16", "bf16", "f32"}, arm("neoverse-v1")}}) {
    EXPECT_TRUE(uses(default_schedule(dense(types, 128), target), row)) << row;
    EXPECT_FALSE(uses(default_schedule(dense(types, 1), target), row)) << row;
  }
}

TEST(MatrixUnits, RefuseTilesThatTheyCannotHold) {
  const auto refusal = [](const std::string& clauses) -> std::string {
    try {
      return list_kernel(dense({"u8", "i8", "i32"}, 128),
                         parse_schedule("stage y loops " + clauses), x86("sapphirerapids"), "k",
                         Listing::loops);
    } catch (const IllegalSchedule& error) {
      return error.what();
    }
  };
  const std::string rest = " vector j/16 using amx_int8 pack w";
  for (const char* loops : {"j/32, i/33, r/64", "j/48, i/16, r/64", "j/32, i/16, r/128",
                            "j/32, i/16, r/6", "j/32, i/16, r/40"})
    EXPECT_THAT(refusal(loops + rest), HasSubstr("may span only 32 rows")) << loops;
  EXPECT_THAT(refusal("j/32, i/16, r/64" + rest + " pack x"), HasSubstr("not packed"));
  EXPECT_THAT(refusal("j/32, i/1, r/64" + rest), HasSubstr("must span rows"));
  EXPECT_THAT(refusal("r/96, j/32, i/16, r/64" + rest), HasSubstr("a multiple of 64"));
}

#if defined(__x86_64__)

/// A machine that has AMX runs these on the hardware.
class Amx : public testing::Test {
 protected:
  Amx() {
    for (const char* feature : {"amx-bf16", "amx-int8", "amx-tile"}) {
      if (!target.has(feature)) target.features.emplace_back(feature);
    }
    std::ranges::sort(target.features);
  }
  void TearDown() override { EXPECT_TRUE(AmxModel::is_released()); }

  AmxModel model;
  Target target = host_target();
};

TEST_F(Amx, SumsBytesOfEitherSign) {
  check_space("amx_int8", {"u8", "i8", "i32"}, target);
  const Schedule schedule = parse_schedule("stage y loops r/8 vector j/16 using amx_int8 pack w");
  for (const auto& [x, w] : {std::pair{"i8", "u8"}, {"i8", "i8"}, {"u8", "u8"}}) {
    const Kernel kernel = parse_kernel(fmt::format(
        R"(kernel k(x: {}[19, 24], const w: {}[24, 21]) -> (y: i32[19, 21]) {{
             y[i, j] = sum(i32(x[i, r]) * i32(w[r, j]) for r < 24) }})",
        x, w));
    const std::vector<Tensor> inputs = extreme_inputs(kernel);
    EXPECT_TRUE(agree(run_compiled(kernel, schedule, target, inputs), interpret(kernel, inputs)));
  }
}

TEST_F(Amx, SumsWhatAnOuterStepLeavesOver) {
  const Kernel kernel = parse_kernel(
      R"(kernel k(x: u8[32, 192], const w: i8[192, 32]) -> (y: i32[32, 32]) {
           y[i, j] = sum(i32(x[i, r]) * i32(w[r, j]) for r < 192) })");
  const Schedule schedule =
      parse_schedule("stage y loops j/32, i/32, r/128, r/64 vector j/16 using amx_int8 pack w");
  const std::vector<Tensor> inputs = extreme_inputs(kernel);
  EXPECT_TRUE(agree(run_compiled(kernel, schedule, target, inputs), interpret(kernel, inputs)));
}

TEST_F(Amx, SumsBf16) { check_space("amx_bf16", {"bf16", "bf16", "f32"}, target); }

TEST_F(Amx, PassesItsProbes) {
  const std::vector<InstructionProbe> probes = backend_for(target).instruction_probes(target);
  ASSERT_EQ(probes.size(), 2);
  for (const InstructionProbe& probe : probes) {
    const Kernel kernel = parse_kernel(probe.kernel);
    const std::vector<Tensor> inputs = extreme_inputs(kernel);
    EXPECT_TRUE(agree(run_compiled(kernel, parse_schedule(probe.schedule), target, inputs),
                      interpret(kernel, inputs)));
  }
}

#endif

}  // namespace
}  // namespace hone
