#include <algorithm>
#include <functional>
#include <map>

#include "compiler/backends/backend.h"
#include "compiler/backends/compile_kernel.h"
#include "compiler/emit/llvm/described_target.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/backends/gpu/on_gpu.h"
#include "tests/compiler/backends/gpu/random_products.h"
#include "tests/compiler/random/odd_inputs.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

const char* const product = R"(kernel k(a: f16[m, 4096], b: f16[4096, 4096]) -> (c: f32[m, 4096]) {
  c[i, j] = sum(f32(a[i, r]) * f32(b[r, j]) for r < 4096) })";

Target nvidia(const std::string& architecture) {
  return described_target("x86_64-linux-gnu", architecture);
}

std::string default_text(const std::string& kernel, const Target& target,
                         ProductPrecision precision = ProductPrecision::full) {
  return to_text(default_schedule(parse_kernel(kernel), target,
                                  {.sizes = {{"m", 4096}}, .precision = precision}));
}

testing::AssertionResult are_equal(const std::vector<Tensor>& actual,
                                   const std::vector<Tensor>& expected) {
  for (size_t output = 0; output < expected.size(); ++output) {
    const auto at = [&](const std::vector<Tensor>& tensors, int64_t i) {
      const Tensor& tensor = tensors[output];
      return is_float(tensor.dtype()) ? tensor.get_float(i)
                                      : static_cast<double>(tensor.get_integer(i));
    };
    for (int64_t i = 0; i < expected[output].element_count(); ++i) {
      if (at(actual, i) == at(expected, i)) continue;
      return testing::AssertionFailure() << "element " << i << " of output " << output << " is "
                                         << at(actual, i) << ", not " << at(expected, i);
    }
  }
  return testing::AssertionSuccess();
}

// HONE_FIRST_SEED and HONE_SEEDS replay a failure, or run many more cases.
TEST(RandomMatrixSchedules, AgreeWithTheInterpreter) {
  const auto rows = gpu::matrix_instructions();
  const uint64_t first = setting("HONE_FIRST_SEED", 0);
  std::map<std::string, int> counts;
  for (uint64_t seed = first; seed < first + setting("HONE_SEEDS", 100); ++seed) {
    const gpu::MatrixInstruction& row = rows[seed % rows.size()];
    Target target = cuda_gpu(row.capability);
    if (!row.runs_on(*target.gpu)) continue;
    std::mt19937_64 random(seed);
    target.gpu->units = random() % 2 == 0 ? 1 : 3;  // So that a persistent block has several tiles.
    const auto [drawn, schedule] = random_matrix_case(row, target, random);
    std::string description = fmt::format("seed {}", seed);
    for (const auto& [name, size] : drawn.sizes)
      description += fmt::format(", {} = {}", name, size->integer);
    SCOPED_TRACE(description + "\n" + to_text(drawn.kernel) + to_text(schedule));
    ASSERT_THAT(to_text(schedule), HasSubstr(fmt::format("using {} ", row.name)));
    EXPECT_EQ(parse_schedule(to_text(schedule)), schedule);
    for (const char* word : {"using", "bulk", "persistent", "band", "pack"})
      counts[word] += to_text(schedule).find(word) != std::string::npos ? 1 : 0;
    try {
      const GpuKernel compiled(drawn.kernel, schedule, target, drawn.sizes);
      const std::vector<Tensor> inputs = exact_inputs(drawn, random);
      EXPECT_TRUE(are_equal(compiled.run(inputs), interpret(drawn.kernel, inputs, drawn.sizes)));
      if (row.precision == ProductPrecision::full && is_float(row.sum_type) && random() % 4 == 0) {
        EXPECT_TRUE(
            agrees_with_interpreter(drawn, std::bind_front(&GpuKernel::run, &compiled), random));
      }
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
  for (const auto& [word, count] : counts) RecordProperty(word, count);
}

TEST(MatrixPipelines, NeedEachOfTheirWaits) {
  const KernelCase drawn{
      parse_kernel(R"(kernel k(a: f16[256, 128], b: f16[128, 16]) -> (c: f32[256, 16]) {
    c[i, j] = sum(f32(a[i, r]) * f32(b[r, j]) for r < 128) })")};
  Target target = cuda_gpu(90);
  if (target.gpu->name.find("Fake") == std::string::npos)
    GTEST_SKIP() << "only the interpreter reports races";
  target.gpu->units = 1;
  std::mt19937_64 random(0);
  const std::vector<Tensor> inputs = exact_inputs(drawn, random);
  const std::map<std::string, std::vector<std::string>> waits{
      {"mma_f16 shared 3", {"cp.async.wait_group 1;", "bar.sync"}},
      {"wgmma_f16 shared 4",
       {"cp.async.wait_group 1;", "fence.proxy.async", "bar.sync", "wgmma.fence",
        "wgmma.wait_group.sync.aligned 1;", "wgmma.wait_group.sync.aligned 0;"}},
      {"wgmma_f16 shared 3 bulk persistent",
       {"bar.sync", "{ .reg .pred ended;", "wgmma.wait_group.sync.aligned 1;",
        "mbarrier.arrive.shared"}}};
  for (const auto& [pipeline, lines] : waits) {
    const GpuKernel whole(
        drawn.kernel,
        parse_schedule("stage c loops block i/128, block j/16, r/16, warp i/64, warp j/16 using " +
                       pipeline),
        target);
    EXPECT_TRUE(are_equal(whole.run(inputs), interpret(drawn.kernel, inputs))) << pipeline;
    const std::string& code = whole.executable.kernels[0].gpu->code;
    for (const std::string& line : lines) {
      ASSERT_THAT(code, HasSubstr(line));
      for (size_t at = code.find(line); at != std::string::npos; at = code.find(line, at + 1)) {
        GpuKernel broken = whole;
        broken.executable.kernels[0].gpu->code.insert(code.rfind('\n', at) + 1, "//");
        EXPECT_THROW(broken.run(inputs), Error) << pipeline << ", without " << line;
      }
    }
  }
}

TEST(MatrixInstructions, AreTheDefaultWhereTheGpuHasThem) {
  EXPECT_THAT(default_text(product, nvidia("sm_70")), Not(HasSubstr("using")));
  EXPECT_THAT(default_text(product, nvidia("sm_75")), HasSubstr("using mma_f16_k8 "));
  EXPECT_THAT(default_text(product, nvidia("sm_90")), HasSubstr("using mma_f16 "));
  EXPECT_THAT(default_text(product, nvidia("sm_90a")),
              testing::ContainsRegex("using wgmma_f16 shared . bulk"));
  EXPECT_THAT(default_text(product, nvidia("sm_120")), HasSubstr("using mma_f16 "));
}

TEST(MatrixInstructions, AreLeftOutOnceTheyHaveFailed) {
  Target target = nvidia("sm_90a");
  target.gpu->failed_instructions = {"wgmma_f16"};
  EXPECT_THAT(default_text(product, target), HasSubstr("using mma_f16 "));
}

TEST(MatrixInstructions, NarrowOnlyWithLeave) {
  const std::string wide = R"(kernel k(a: f32[m, 4096], b: f32[4096, 4096]) -> (c: f32[m, 4096]) {
    c[i, j] = sum(a[i, r] * b[j, r] for r < 4096) })";
  EXPECT_THAT(default_text(wide, nvidia("sm_80")), Not(HasSubstr("using")));
  EXPECT_THAT(default_text(wide, nvidia("sm_80"), ProductPrecision::tf32),
              HasSubstr("using mma_tf32 "));
}

TEST(MatrixInstructions, TakeOnlyFactorsThatTheirTypesHoldExactly) {
  const auto uses_one = [](const std::string& factor) {
    const std::string text =
        default_text(fmt::format(R"(kernel k(a: i8[m, 512], b: i8[512, 512]) -> (c: i32[m, 512]) {{
      c[i, j] = sum({} * i32(b[j, r]) for r < 512) }})",
                                 factor),
                     nvidia("sm_80"));
    return text.find("using") != std::string::npos;
  };
  EXPECT_TRUE(uses_one("i32(i16(a[i, r]))"));
  EXPECT_TRUE(uses_one("select(r < i, i32(a[i, r]), i32(127))"));
  EXPECT_FALSE(uses_one("select(r < i, i32(a[i, r]), i32(128))"));
  EXPECT_FALSE(uses_one("i32(u16(a[i, r]))"));
  EXPECT_FALSE(uses_one("(i32(a[i, r]) - i32(3))"));
}

TEST(MatrixInstructions, RefuseSchedulesThatDoNotFit) {
  const Kernel kernel = parse_kernel(product);
  const auto check = [&](const std::string& rest, const std::string& architecture = "sm_90a") {
    const Target target = nvidia(architecture);
    backend_for(target).check(
        kernel, parse_schedule("stage c loops block i/128, block j/128, " + rest), target);
  };
  const Schedule crowded = parse_schedule(
      "stage c loops block i/192, block j/256, r/64, warp i/64, warp j/256 using wgmma_f16 shared "
      "3 bulk");
  EXPECT_REFUSED(compile_kernel(kernel, crowded, nvidia("sm_90a"), "k"), "lack the registers");
  check("r/64, warp i/64, warp j/128 using wgmma_f16 shared 7 bulk persistent band 3");
  EXPECT_REFUSED(check("r/64, warp i/64, warp j/128 using wgmma_f16 shared 8"),
                 "bytes of shared memory");
  EXPECT_REFUSED(check("r/64, warp i/64, warp j/128 using wgmma_f16 shared 2", "sm_90"), "sm_90a");
  EXPECT_REFUSED(check("r/64, warp i/32, warp j/128 using wgmma_f16 shared 2"), "multiple of 64");
  EXPECT_REFUSED(check("r/64, warp i/64, warp j/64 using mma_bf16 shared 2"), "other types");
  EXPECT_REFUSED(check("r/64, warp i/64, warp j/64 using vpdpbusd shared 2"),
                 "no instruction `vpdpbusd`");
  EXPECT_REFUSED(check("r/64, warp i/64 using mma_f16 shared 2"), "two `warp` loops");
  EXPECT_REFUSED(check("r/8, warp i/64, warp j/64 using mma_f16 shared 2"), "multiple of 16");
  EXPECT_REFUSED(check("r/64, warp i/64, warp j/128 using mma_f16 shared 2"), "128 sums");
  EXPECT_REFUSED(check("r/64, warp i/16, warp j/16 using mma_f16 shared 2"), "threads in a block");
  EXPECT_REFUSED(check("r/64, warp i/64, warp j/64 using mma_f16"), "`shared 2`");
  EXPECT_REFUSED(check("r/64, warp i/64, warp j/64 using mma_f16 shared 2 bulk"),
                 "`bulk` needs `wgmma`");
  EXPECT_REFUSED(check("r/64, warp i/64, warp j/64 shared 2"), "needs a matrix instruction");
}

TEST(MatrixInstructions, TieCodeToOneGpuOnlyIfItUsesWgmma) {
  const auto code_of = [](const std::string& instruction) {
    const Schedule schedule =
        parse_schedule("stage c loops block i/128, block j/128, r/64, warp i/64, warp j/64 using " +
                       instruction + " shared 4");
    return compile_kernel(parse_kernel(product), schedule, nvidia("sm_90a"), "k").gpu.value();
  };
  EXPECT_TRUE(code_of("wgmma_f16").needs_wgmma);
  const vm::GpuCode portable = code_of("mma_f16");
  EXPECT_FALSE(portable.needs_wgmma);
  EXPECT_THAT(portable.code, HasSubstr(".target sm_90\n"));
  EXPECT_EQ(portable.launches[0].shared_bytes, 4 * 2 * 128 * 64 * 2);
}

TEST(Ptx, CombinesTheThreadsOfAWarpByShuffles) {
  const Kernel kernel =
      parse_kernel("kernel k(x: f32[64, 512]) -> (y: f32[64]) { y[i] = sum(x[i, r] for r < 512) }");
  const Schedule schedule = parse_schedule("stage y loops block i/4, r/32, thread i/1, thread r/1");
  const std::string ptx = compile_kernel(kernel, schedule, nvidia("sm_80"), "k").gpu.value().code;
  EXPECT_THAT(ptx, HasSubstr("shfl.sync.bfly"));
  EXPECT_THAT(ptx, Not(HasSubstr(".shared")));
}

}  // namespace
}  // namespace hone
