#include <cstdlib>
#include <fstream>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/gpu/lower/lower.h"
#include "compiler/backends/space.h"
#include "compiler/emit/llvm/described_target.h"
#include "compiler/kernel/text.h"
#include "runtime/base/file.h"
#include "tests/compiler/backends/gpu/on_gpu.h"
#include "tests/compiler/backends/gpu/random_products.h"
#include "tests/compiler/random/random_kernels.h"
#include "tests/fixtures/refusal.h"
#include "tests/fixtures/scratch_folder.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

Target nvidia(const std::string& architecture) {
  return described_target("x86_64-linux-gnu", architecture);
}

std::string ptx_of(const Kernel& kernel, const Schedule& schedule, const Target& target) {
  return compile_kernel(kernel, schedule, target, "k").gpu.value().code;
}

std::string default_ptx(const std::string& text, const Target& target) {
  const Kernel kernel = parse_kernel(text);
  return ptx_of(kernel, default_schedule(kernel, target), target);
}

TEST(Ptx, ALargeProductTakesTilesThroughSharedMemoryInVectors) {
  const std::string ptx =
      default_ptx(R"(kernel k(a: f32[4096, 4096], b: f32[4096, 4096]) -> (c: f32[4096, 4096]) {
    c[i, j] = sum(a[i, r] * b[r, j] for r < 4096) })",
                  nvidia("sm_90"));
  for (const char* wanted : {".target sm_90", "ld.global.nc.v4.f32", "ld.shared.v4.f32",
                             "st.global.v4.f32", "fma.rn.f32", "bar.sync"})
    EXPECT_THAT(ptx, HasSubstr(wanted));
  for (const char* unwanted : {"ld.shared.f32", "ld.global.nc.f32", "div.", "mul.lo.s64", ".local"})
    EXPECT_THAT(ptx, Not(HasSubstr(unwanted)));
}

TEST(Ptx, IndicesPastTwoBillionStayWide) {
  const Kernel kernel =
      parse_kernel("kernel k(x: u8[70001, 70001]) -> (y: u8[70001]) { y[i] = x[i, i] }");
  const std::string loops =
      to_text(gpu::lower(kernel, parse_schedule("stage y loops block i/1"), nvidia("sm_80")).loops);
  EXPECT_THAT(loops, testing::ContainsRegex("i64 = i64\\(.*block.*\\) \\* 70002"));
}

TEST(GpuSpace, SplitsAReductionOnlyWhileItsPartsFitInScratch) {
  const auto most_parts = [](int size) {
    const Kernel kernel = parse_kernel(
        fmt::format("kernel k(a: f32[{0}, 4096], b: f32[4096, {0}]) -> (c: f32[{0}, {0}]) {{"
                    " c[i, j] = sum(a[i, r] * b[r, j] for r < 4096) }}",
                    size));
    const Space space(kernel, nvidia("sm_90"), {});
    int most = 1;
    for (const Family& family : space.families()) {
      for (const Choice& choice : family.choices)
        if (choice.name == "c parts") most = std::max(most, std::stoi(choice.options.back()));
    }
    return most;
  };
  EXPECT_EQ(most_parts(64), 64);
  EXPECT_EQ(most_parts(4096), 2);
}

TEST(Ptx, SuitsTheGpuAndItsDriver) {
  const std::string copy = "kernel k(x: f32[9]) -> (y: f32[9]) { y[i] = -x[i] }";
  EXPECT_THAT(default_ptx(copy, nvidia("sm_120")), HasSubstr(".version 7.8\n.target sm_90"));
  Target jetson = nvidia("sm_87");
  jetson.gpu->ptx = 74;
  EXPECT_THAT(default_ptx(copy, jetson), HasSubstr(".version 7.4\n.target sm_87"));
  jetson.gpu->ptx = 65;
  EXPECT_REFUSED(default_ptx(copy, jetson), "PTX 7.4 or later");
}

bool has_ptxas() { return std::system("command -v ptxas >/dev/null") == 0; }

/// ptxas only remarks that it has made each `wgmma` wait for the last.
void expect_to_assemble(const Kernel& kernel, const Schedule& schedule,
                        const std::string& architecture) {
  SCOPED_TRACE(to_text(kernel) + to_text(schedule));
  const ScratchFolder folder;
  std::ofstream(folder / "k.ptx") << ptx_of(kernel, schedule, nvidia(architecture));
  const std::string command =
      fmt::format("cd '{}' && ptxas -v -arch={} k.ptx 2>log", (folder / "").string(), architecture);
  EXPECT_EQ(std::system(command.c_str()), 0) << read_file(folder / "log");
  EXPECT_THAT(read_file(folder / "log"), Not(HasSubstr("wgmma")));
}

TEST(Ptx, OfRandomSchedulesAssembles) {
  if (!has_ptxas()) GTEST_SKIP() << "ptxas is not installed";
  const uint64_t first = setting("HONE_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("HONE_SEEDS", 24); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const KernelCase drawn = random_kernel(random);
    const std::string architecture = seed % 2 == 0 ? "sm_75" : "sm_90";
    expect_to_assemble(drawn.kernel, random_point(drawn, nvidia(architecture), random),
                       architecture);
  }
}

TEST(Ptx, OfEachMatrixInstructionAssembles) {
  if (!has_ptxas()) GTEST_SKIP() << "ptxas is not installed";
  const auto rows = gpu::matrix_instructions();
  for (uint64_t seed = 0; seed < setting("HONE_SEEDS", rows.size()); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const gpu::MatrixInstruction& row = rows[seed % rows.size()];
    const std::string architecture =
        fmt::format("sm_{}{}", row.capability, row.is_wgmma() ? "a" : "");
    const auto [drawn, schedule] = random_matrix_case(row, nvidia(architecture), random);
    expect_to_assemble(drawn.kernel, schedule, architecture);
  }
}

}  // namespace
}  // namespace hone
