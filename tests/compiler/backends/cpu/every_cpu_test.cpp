#include <gmock/gmock.h>

#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/space.h"
#include "compiler/emit/llvm/described_target.h"
#include "compiler/kernel/text.h"
#include "runtime/target/cpu.h"
#include "tests/compiler/random/random_kernels.h"

// `compile_kernel` has no fallback, so a crash in LLVM fails these.
namespace hone {
namespace {

class EveryCpu : public testing::TestWithParam<std::string> {};

// HONE_FIRST_SEED and HONE_SEEDS, which counts for each CPU, run other cases.
TEST_P(EveryCpu, CompilesRandomSchedules) {
  const std::vector<std::string> cpus = known_cpus(GetParam());
  ASSERT_GT(cpus.size(), 40);
  const uint64_t count = setting("HONE_SEEDS", 2);
  uint64_t seed = setting("HONE_FIRST_SEED", 0);
  for (const std::string& cpu : cpus) {
    const Target target = described_target(GetParam(), cpu);
    for (const uint64_t end = seed + count; seed < end; ++seed) {
      std::mt19937_64 random(seed);
      const KernelCase drawn = random_kernel(random);
      const Schedule schedule = seed % 2 == 0 ? random_point(drawn, target, random)
                                              : random_legal_schedule(drawn.kernel, target, random);
      EXPECT_NO_THROW(compile_kernel(drawn.kernel, schedule, target, "k"))
          << cpu << ", seed " << seed << "\n"
          << to_text(drawn.kernel) << to_text(schedule);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Of, EveryCpu,
                         testing::Values(std::string(x86_triple), std::string(arm_triple)),
                         [](const auto& test) {
                           return test.param.substr(0, test.param.find('-'));
                         });

TEST(ShortRows, AreRepeatedWithoutMergedStores) {
  for (const char* cpu : {"znver5", "znver2", "icelake-server", "x86-64-v4"}) {
    const Target target = described_target(std::string(x86_triple), cpu);
    for (const auto& [dtype, length] :
         {std::pair("i64", 4), {"f64", 4}, {"i64", 2}, {"f32", 4}, {"i32", 8}, {"u8", 16}}) {
      const Kernel kernel = parse_kernel(fmt::format(
          "kernel k(x: {0}[{1}]) -> (y: {0}[n, {1}]) {{ y[i, j] = x[j] }}", dtype, length));
      const Schedule schedule = default_schedule(kernel, target, {.sizes = {{"n", 64}}});
      EXPECT_NO_THROW(compile_kernel(kernel, schedule, target, "k")) << cpu << "\n"
                                                                     << to_text(kernel);
    }
  }
  const Kernel words = parse_kernel("kernel k(x: i64[4]) -> (y: i64[n, 4]) { y[i, j] = x[j] }");
  EXPECT_NO_THROW(compile_kernel(words, parse_schedule("stage y loops i/32 vector i/8"),
                                 described_target(std::string(x86_triple), "znver5"), "k"));
}

}  // namespace
}  // namespace hone
