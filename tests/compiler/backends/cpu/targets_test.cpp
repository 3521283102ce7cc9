#include <gmock/gmock.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/space.h"
#include "compiler/emit/llvm/described_target.h"
#include "compiler/emit/llvm/link_image.h"
#include "compiler/kernel/text.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

const char* const matmul =
    R"(kernel k(x: f32[1024, 1024], w: f32[1024, 1024]) -> (y: f32[1024, 1024]) {
  y[i, j] = sum(x[i, r] * w[r, j] for r < 1024) })";
const char* const convolution =
    R"(kernel k(x: f32[57, 57, 128], const w: f32[128, 128, 3, 3]) -> (y: f32[28, 28, 128]) {
  y[h, v, o] = sum(x[2 * h + r, 2 * v + s, c] * w[o, c, r, s] for c < 128, r < 3, s < 3) })";

std::string byte_matmul(const std::string& activations) {
  return "kernel k(x: " + activations + R"([64, 256], const w: i8[256, 64]) -> (y: i32[64, 64]) {
    y[i, j] = sum(i32(x[i, r]) * i32(w[r, j]) for r < 256) })";
}

Target target_named(const std::string& description) {
  const size_t colon = description.find(':');
  return described_target(description.substr(0, colon), description.substr(colon + 1));
}

size_t occurrences(const std::string& text, const std::string& word) {
  size_t count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

/// The single-block loop of the default schedule's assembly that has `instruction` most often.
std::string hottest_loop(const std::string& kernel_text, const std::string& description,
                         const std::string& instruction) {
  const Kernel kernel = parse_kernel(kernel_text);
  const Target target = target_named(description);
  std::istringstream lines(
      list_kernel(kernel, default_schedule(kernel, target), target, "k", Listing::assembly));
  std::string label;
  std::string block;
  std::string hottest;
  for (std::string line; std::getline(lines, line); block += line + "\n") {
    if (line.starts_with(".LBB")) {
      label = line.substr(0, line.find(':'));
      block.clear();
    } else if (!label.empty() && line.ends_with(label) &&
               occurrences(block, instruction) > occurrences(hottest, instruction)) {
      hottest = block;
    }
  }
  return hottest;
}

struct Machine {
  std::string description;
  std::string multiply_add;
  std::string vector_register;
  std::string stack;
};

TEST(Targets, InnerLoopsAreVectorMultiplyAddsThatDoNotSpill) {
  const std::vector<Machine> machines{
      {"x86_64-linux-gnu:skylake-avx512", "vfmadd", "%zmm", "(%rsp)"},
      {"x86_64-linux-gnu:haswell", "vfmadd", "%ymm", "(%rsp)"},
      {"aarch64-linux-gnu:cortex-a76", "fmla", ".4s", "[sp"}};
  for (const Machine& machine : machines) {
    for (const char* kernel : {matmul, convolution}) {
      const std::string loop = hottest_loop(kernel, machine.description, machine.multiply_add);
      EXPECT_GE(occurrences(loop, machine.multiply_add), 8) << machine.description << "\n"
                                                            << kernel;
      EXPECT_THAT(loop, HasSubstr(machine.vector_register));
      EXPECT_THAT(loop, Not(HasSubstr(machine.stack))) << machine.description << "\n" << kernel;
    }
  }
}

TEST(Targets, SpillsAreAligned) {
  const Schedule too_large = parse_schedule("stage y loops i/8, j/128, r/1 vector j/16");
  for (const char* description : {"x86_64-linux-gnu:haswell", "x86_64-linux-gnu:skylake-avx512"}) {
    const std::string assembly = list_kernel(parse_kernel(matmul), too_large,
                                             target_named(description), "k", Listing::assembly);
    EXPECT_THAT(assembly, testing::ContainsRegex("vmovaps\t%[yz]mm[0-9]+, [0-9]*\\(%rsp"));
    EXPECT_THAT(assembly, Not(testing::ContainsRegex("vmovups\t%[yz]mm[0-9]+, -?[0-9]*\\(%rsp")));
  }
}

TEST(Targets, ByteProductsUseDotInstructions) {
  EXPECT_GE(occurrences(hottest_loop(byte_matmul("u8"), "x86_64-linux-gnu:cascadelake", "vpdpbusd"),
                        "vpdpbusd"),
            8);
  EXPECT_GE(
      occurrences(hottest_loop(byte_matmul("i8"), "aarch64-linux-gnu:cortex-a76", "sdot"), "sdot"),
      8);
  EXPECT_EQ(hottest_loop(byte_matmul("i8"), "aarch64-linux-gnu:cortex-a72", "sdot"), "");
  for (const char* target :
       {"x86_64-linux-gnu:haswell", "x86_64-linux-gnu:x86-64", "x86_64-linux-gnu:skylake-avx512"})
    EXPECT_GE(occurrences(hottest_loop(byte_matmul("u8"), target, "pmaddwd"), "pmaddwd"), 8)
        << target;
}

TEST(Targets, OnlyAvx512StoresAKnownTailUnderAMask) {
  const Kernel kernel = parse_kernel(
      "kernel k(x: f32[9, 23]) -> (y: f32[9, 23]) { y[i < 9, j < 23] = x[8 - i, j] + 1.0 }");
  const auto assembly = [&](const std::string& description) {
    const Target target = target_named(description);
    const Schedule schedule = parse_schedule(
        fmt::format("stage y\n  loops i/1\n  vector j/{}", target.vector_bytes() / 4));
    return list_kernel(kernel, schedule, target, "k", Listing::assembly);
  };
  EXPECT_THAT(assembly("x86_64-linux-gnu:skylake-avx512"), HasSubstr(") {%k"));
  EXPECT_THAT(assembly("x86_64-linux-gnu:haswell"),
              Not(testing::ContainsRegex("vmaskmovps\t%ymm")));
}

TEST(Targets, RowsThatShareACacheSetAreNotFetched) {
  const Schedule schedule =
      default_schedule(parse_kernel(matmul), target_named("x86_64-linux-gnu:znver3"));
  EXPECT_THAT(schedule.stages.at(0).fetches, Not(testing::Contains("x")));
}

TEST(Targets, ANewTokenReadsItsKeysInTheOrderOfMemory) {
  const Kernel kernel = parse_kernel(R"(
    kernel k(q: f32[5, 3, n, 64], k: f32[5, m + spare, 64], v: f32[5, m + spare, 64]) -> (y: f32[5, 3, n, 64]) {
      dots[h < 5, g < 3, i < n, j < m] = sum(q[h, g, i, r] * k[h, j, r] for r < 64)
      peak[h < 5, g < 3, i < n] = max(dots[h, g, i, r] for r < m)
      w[h < 5, g < 3, i < n, j < m] = exp(dots[h, g, i, j] - peak[h, g, i])
      y[h, g, i, d] = sum(w[h, g, i, r] * v[h, r, d] for r < m) })");
  const Schedule schedule =
      default_schedule(kernel, target_named("x86_64-linux-gnu:znver5"),
                       {.sizes = {{"n", 1}, {"m", 1024}, {"spare", 64}}, .cold_constants = true});
  EXPECT_THAT(to_text(schedule), testing::ContainsRegex("stage dots[^\n]* vector r/16"));
}

// No Intel core has recorded timings, so these two check what its prices are for.
TEST(Targets, IntelsAvx2GetsFewerLoadsBetweenItsMultiplyAddsThanAmds) {
  const auto loads_for_each = [](const std::string& cpu) {
    const std::string loop = hottest_loop(matmul, "x86_64-linux-gnu:" + cpu, "vfmadd");
    return static_cast<double>(occurrences(loop, "(%")) /
           static_cast<double>(occurrences(loop, "vfmadd"));
  };
  EXPECT_LT(loads_for_each("skylake"), loads_for_each("znver3"));
}

TEST(Targets, AXeonPrefetchesWeightsThatOnlyItsL3Holds) {
  const Kernel dense = parse_kernel(
      R"(kernel k(x: f32[128, 768], const w: f32[768, 3072]) -> (y: f32[128, 3072]) {
           y[i, j] = sum(x[i, r] * w[r, j] for r < 768) })");
  const auto schedule_on = [&](const std::string& cpu) {
    Target target = target_named("x86_64-linux-gnu:" + cpu);
    target.l2_bytes = 1 << 20;
    target.l3_bytes = 32 << 20;
    return to_text(default_schedule(dense, target));
  };
  EXPECT_THAT(schedule_on("icelake-server"), HasSubstr("pack w prefetch"));
  EXPECT_THAT(schedule_on("znver4"), Not(HasSubstr("prefetch")));
}

TEST(Targets, LinkingLeavesAThreadsSignalStackAsItWas) {
  std::jthread([] {
    const Kernel kernel = parse_kernel("kernel k(x: f32[4]) -> (y: f32[4]) { y[i] = x[i] }");
    const Target target = host_target();
    stack_t before{};
    sigaltstack(nullptr, &before);
    link_image({compile_kernel(kernel, default_schedule(kernel, target), target, "k").object});
    stack_t after{};
    sigaltstack(nullptr, &after);
    EXPECT_EQ(after.ss_sp, before.ss_sp);
  }).join();
}

TEST(Targets, TheSameKernelGivesTheSameBytes) {
  const Kernel kernel = parse_kernel(convolution);
  const Target target = target_named("aarch64-linux-gnu:cortex-a76");
  const auto image = [&] {
    return link_image(
        {compile_kernel(kernel, default_schedule(kernel, target), target, "k").object});
  };
  EXPECT_TRUE(image() == image());
}

TEST(Targets, HugeKernelsCountTheirWorkWithoutOverflow) {
  const Kernel kernel =
      parse_kernel(R"(kernel k(x: f32[8192, 8192], w: f32[8192, 14336]) -> (y: f32[8192, 14336]) {
    y[i, j] = sum(x[i, r] * w[r, j] for r < 8192) })");
  const Target target = target_named("x86_64-linux-gnu:haswell");
  const Space space(kernel, target);
  const Schedule schedule = space.schedule_at(space.best_points()[0]);
  EXPECT_FALSE(compile_kernel(kernel, schedule, target, "k").object.empty());
  const double flops_per_second =
      2.0 * 8192 * 8192 * 14336 / space.estimate(schedule).seconds / target.threads;
  EXPECT_GT(flops_per_second, 1e10);
  EXPECT_LT(flops_per_second, 2e11);
}

}  // namespace
}  // namespace hone
