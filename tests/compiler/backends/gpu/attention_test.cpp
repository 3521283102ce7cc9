#include <algorithm>
#include <cmath>
#include <functional>
#include <regex>

#include "compiler/backends/backend.h"
#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/plain.h"
#include "compiler/emit/llvm/described_target.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "compiler/kernel/verify.h"
#include "tests/compiler/backends/gpu/on_gpu.h"
#include "tests/compiler/backends/gpu/random_attention.h"
#include "tests/compiler/random/run_kernel.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string rewrite = "running_softmax";

Target nvidia(const std::string& architecture) {
  return described_target("x86_64-linux-gnu", architecture);
}

/// `weight` is the type that the softmax is rounded to.
Kernel attention(const std::string& type, const std::string& weight,
                 const std::string& is_seen = "true", int heads = 1) {
  return parse_kernel(fmt::format(
      R"(kernel k(q: {0}[{3}, m, 64], k: {0}[{3}, n, 64], v: {0}[{3}, n, 64]) -> (y: {0}[{3}, m, 64]) {{
        acc[h < {3}, i < m, j < n] = sum(f32(q[h, i, r]) * f32(k[h, j, r]) for r < 64)
        s[h < {3}, i < m, j < n] = select({2}, acc[h, i, j] * 0.125, -inf)
        peak[h < {3}, i < m] = max(s[h, i, r] for r < n)
        e[h < {3}, i < m, j < n] = exp(s[h, i, j] - peak[h, i])
        total[h < {3}, i < m] = sum(e[h, i, r] for r < n)
        p[h < {3}, i < m, j < n] = {1}(e[h, i, j] / total[h, i])
        o[h < {3}, i < m, c < 64] = sum(f32(p[h, i, r]) * f32(v[h, r, c]) for r < n)
        y[h, i, c] = {0}(o[h, i, c]) }})",
      type, weight, is_seen, heads));
}

/// For `attention` with one head and fixed lengths.
Schedule one_pass(const std::string& loops, const std::string& scores = "at o:3") {
  return parse_schedule(
      fmt::format("rewrite running_softmax stage acc {} epilogue s stage o loops {} epilogue y",
                  scores, loops));
}

Kernel with_lengths(const Kernel& kernel, int64_t queries, int64_t keys) {
  return bind_sizes(kernel, {{"m", queries}, {"n", keys}});
}

std::string describe(uint64_t seed, const KernelCase& drawn) {
  std::string text = fmt::format("seed {}", seed);
  for (const auto& [name, size] : drawn.sizes)
    text += fmt::format(", {} = {}", name, size->integer);
  return text + "\n" + to_text(drawn.kernel);
}

void expect_as_written(const KernelCase& drawn, const Computation& run, std::mt19937_64& random) {
  for (const bool is_odd : {false, true}) {
    const std::vector<Tensor> inputs = attention_inputs(drawn, is_odd, random);
    EXPECT_TRUE(agree(run(inputs), interpret(drawn.kernel, inputs, drawn.sizes))) << is_odd;
  }
}

/// A random point of the family with this name. Half of them also split the keys among blocks,
/// which the space offers only for more keys than a test can afford.
Schedule random_one_pass(const Kernel& kernel, const Target& target, const std::string& family,
                         std::mt19937_64& random) {
  const Space space(kernel, target);
  const auto found = std::ranges::find_if(space.families(), [&](const Family& each) {
    return each.name.starts_with(family + ", " + rewrite);
  });
  if (found == space.families().end()) throw Error("there is no family {}", family);
  Point point{static_cast<size_t>(found - space.families().begin())};
  for (const Choice& choice : found->choices)
    point.options.push_back(random() % choice.options.size());
  Schedule schedule = space.schedule_at(point);
  if (random() % 2 == 0) return schedule;
  Location& place = std::ranges::find(schedule.stages, "acc", &StageSchedule::stage)->location;
  std::vector<Loop>& loops =
      std::ranges::find(schedule.stages, place.host, &StageSchedule::stage)->loops;
  const Loop keys = loops.at(place.depth - 1);
  loops.insert(loops.begin() + place.depth++ - 1,
               {keys.axis, keys.step * static_cast<int64_t>(1 + random() % 2), Loop::Role::block});
  return schedule;
}

struct Device {
  int capability;  ///< 0 for the tested GPU.
  DType dtype;
  std::string family;
};

// HONE_FIRST_SEED and HONE_SEEDS replay a failure, or run many more cases.
void check_random_schedules(const std::vector<Device>& devices, uint64_t count) {
  const uint64_t first = setting("HONE_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("HONE_SEEDS", count); ++seed) {
    const auto& [capability, dtype, family] = devices[seed % devices.size()];
    const Target target = capability == 0 ? tested_gpu() : cuda_gpu(capability);
    if (capability != 0 && target.gpu->capability != capability) continue;
    std::mt19937_64 random(seed);
    const KernelCase drawn = random_attention(dtype, random);
    SCOPED_TRACE(describe(seed, drawn));
    try {
      const Schedule schedule = random_one_pass(drawn.kernel, target, family, random);
      SCOPED_TRACE(to_text(schedule));
      EXPECT_EQ(parse_schedule(to_text(schedule)), schedule);
      const GpuKernel compiled(drawn.kernel, schedule, target, drawn.sizes);
      expect_as_written(drawn, std::bind_front(&GpuKernel::run, &compiled), random);
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST(RandomAttention, OnCudaAgreesWithTheInterpreter) {
  check_random_schedules({{80, DType::f16, "mma"},
                          {75, DType::f16, "mma"},
                          {86, DType::bf16, "mma"},
                          {90, DType::f16, "wgmma"},
                          {90, DType::bf16, "wgmma"},
                          {80, DType::f32, "shared"}},
                         18);
}

TEST(RandomAttention, OnAnyGpuAgreesWithTheInterpreter) {
  check_random_schedules({{0, DType::f32, "shared"}, {0, DType::f16, "shared"}}, 2);
}

TEST(RunningSoftmax, IsAnOrdinaryKernelThatGivesWhatWasWritten) {
  const uint64_t first = setting("HONE_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("HONE_SEEDS", 12); ++seed) {
    std::mt19937_64 random(seed);
    const KernelCase drawn = random_attention(seed % 3 == 0 ? DType::f16 : DType::f32, random);
    SCOPED_TRACE(describe(seed, drawn));
    const Kernel rewritten = apply_rewrites(drawn.kernel, {rewrite});
    verify(rewritten);
    EXPECT_EQ(rewritten.find_stage("e"), nullptr);
    const Target cpu = host_targets()[0];
    const Computation interpreted = [&](const std::vector<Tensor>& inputs) {
      return interpret(rewritten, inputs, drawn.sizes);
    };
    expect_as_written(drawn,
                      seed % 2 == 0 ? interpreted
                                    : compiled_function(rewritten, quick_schedule(rewritten, cpu),
                                                        cpu, drawn.sizes),
                      random);
  }
}

TEST(RunningSoftmax, MatchesOnlyASoftmaxOverAllTheSummedKeys) {
  const auto matches = [](const std::string& compared, const std::string& summed) {
    const Kernel kernel = parse_kernel(fmt::format(
        R"(kernel k(s: f32[8, 8], v: f32[8, 4]) -> (y: f32[8, 4]) {{
          peak[i < 8] = max({})
          e[i < 8, j < 8] = exp(s[i, j] - peak[i])
          total[i < 8] = sum({})
          y[i, c] = sum(v[r, c] * (e[i, r] / total[i]) for r < 8) }})",
        compared, summed));
    return !matching_rewrites(kernel, Rewrite::Purpose::arithmetic).empty();
  };
  EXPECT_TRUE(matches("s[i, r] for r < 8", "e[i, r] for r < 8"));
  EXPECT_FALSE(matches("s[r, i] for r < 8", "e[i, r] for r < 8"));
  EXPECT_FALSE(matches("max(s[i, r], 0.0) for r < 8", "e[i, r] for r < 8"));
  EXPECT_FALSE(matches("s[i, r] for r < 8", "e[r, i] for r < 8"));
  EXPECT_FALSE(matches("s[i, r] for r < 8", "e[i, r] for r < 7"));
}

TEST(OnePassAttention, IsTheDefaultForManyQueriesOnAGpu) {
  const auto chosen = [](const Kernel& kernel, const Target& target, int64_t queries = 2048) {
    return to_text(default_schedule(with_lengths(kernel, queries, 2048), target));
  };
  const Kernel half = attention("f16", "f16", "j <= i + n - m", 32);
  EXPECT_THAT(chosen(half, nvidia("sm_75")), testing::ContainsRegex("at o:.*using mma_f16_k8"));
  EXPECT_THAT(chosen(half, nvidia("sm_90a")), testing::ContainsRegex("at o:.*using wgmma_f16"));
  EXPECT_THAT(chosen(half, nvidia("sm_80"), 1), Not(HasSubstr(rewrite)));
  EXPECT_THAT(chosen(half, host_targets()[0]), Not(HasSubstr(rewrite)));
  // Nothing lets these weights be rounded.
  const std::string wide = chosen(attention("f16", "f32", "j <= i", 32), nvidia("sm_80"));
  EXPECT_THAT(wide, testing::AllOf(HasSubstr(rewrite), Not(HasSubstr("using"))));
}

TEST(OnePassAttention, IsOneLaunchWithNoScratch) {
  const Kernel kernel = attention("f16", "f16", "j <= i", 32);
  const Target target = nvidia("sm_80");
  const Schedule schedule = default_schedule(kernel, target, {.sizes = {{"m", 512}, {"n", 512}}});
  const vm::GpuCode code = compile_kernel(kernel, schedule, target, "k").gpu.value();
  EXPECT_EQ(code.launches.size(), 1);
  EXPECT_TRUE(code.scratch_bytes.empty());
}

TEST(OnePassAttention, SkipsNoHiddenValueThatIsNotFinite) {
  const Kernel kernel = with_lengths(attention("f16", "f16", "j <= i & i - 3 <= j"), 64, 64);
  const Target target = cuda_gpu(80);
  const GpuKernel compiled(
      kernel, one_pass("block i/16, block c/64, r/16, warp i/16 using mma_f16 shared 2"), target);
  std::mt19937_64 random(0);
  const std::vector<Tensor> inputs = random_inputs(kernel, {}, random);
  for (const int64_t key : {0, 63}) {
    inputs[2].set_float(key * 64 + key, INFINITY);
    const std::vector<Tensor> results = compiled.run(inputs);
    EXPECT_TRUE(std::isnan(results[0].get_float(32 * 64 + key)));
    EXPECT_TRUE(agree(results, interpret(kernel, inputs)));
  }
}

TEST(OnePassAttention, MultipliesOnlyTheKeysThatABlockSees) {
  const Target target = cuda_gpu(80);
  if (target.gpu->name.find("Fake") == std::string::npos) GTEST_SKIP() << "it edits the PTX";
  const Kernel kernel = with_lengths(attention("f16", "f16", "j <= i & i - 3 <= j"), 64, 64);
  GpuKernel compiled(
      kernel, one_pass("block i/16, block c/64, r/16, warp i/16 using mma_f16 shared 2"), target);
  // With every weight at 1, a result is the mean of the values that its block has visited.
  std::string& code = compiled.executable.kernels[0].gpu->code;
  code = std::regex_replace(code, std::regex(R"(ex2\.approx\.ftz\.f32 (%\w+), [^;]*;)"),
                            "mov.f32 $1, 0f3F800000;");
  std::mt19937_64 random(0);
  const std::vector<Tensor> inputs = random_inputs(kernel, {}, random);
  for (int64_t i = 0; i < inputs[2].element_count(); ++i) inputs[2].set_float(i, i >> 10);
  const Tensor means = compiled.run(inputs)[0];
  EXPECT_EQ(means.get_float(0), 0);
  EXPECT_EQ(means.get_float(16 * 64), 0.5);
  EXPECT_EQ(means.get_float(63 * 64), 2.5);
}

TEST(OnePassAttention, RefusesSchedulesThatDoNotFit) {
  const auto check = [](const std::string& rest, const std::string& scores = "at o:3",
                        const std::string& weight = "f16") {
    const Target target = nvidia("sm_80");
    backend_for(target).check(with_lengths(attention("f16", weight), 512, 512),
                              one_pass("block i/128, block c/64, " + rest, scores), target);
  };
  const std::string tiles = "r/64, warp i/32 using mma_f16 shared 2";
  check(tiles);
  check("r/32, thread i/4, thread c/8 shared 1");
  EXPECT_REFUSED(check(tiles, "at o:1"), "write just `stage acc at o:3`");
  EXPECT_REFUSED(check(tiles, "at o:3", "f32"), "16-bit type of its queries, keys, weights");
  EXPECT_REFUSED(check("r/64 using mma_f16 shared 2"), "a `warp` loop over the queries");
  EXPECT_REFUSED(check("r/24, warp i/32 using mma_f16 shared 2"), "multiples of 16");
  EXPECT_REFUSED(check("r/64, warp i/64 using wgmma_f16 shared 2"), "no `wgmma_f16`");
  EXPECT_REFUSED(check("r/64, warp i/64 using mma_f16 shared 2"), "scores and results");
  EXPECT_REFUSED(check("r/256, warp i/16 using mma_f16 shared 3"), "bytes of shared memory");
  EXPECT_REFUSED(check("r/64, warp i/32, warp c/32 using mma_f16 shared 2"), "no other loops");
  EXPECT_REFUSED(check("r/4, thread i/4, thread c/8 shared 1"), "a multiple of that");
  EXPECT_REFUSED(check("r/32, thread i/4, thread c/8 shared 2"), "`shared 1`");
}

}  // namespace
}  // namespace hone
