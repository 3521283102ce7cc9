#include "compiler/backends/cpu/space/prices.h"

#include <gtest/gtest.h>

#include "compiler/backends/cpu/price_probes.h"
#include "compiler/backends/space.h"
#include "compiler/emit/llvm/described_target.h"
#include "compiler/kernel/text.h"
#include "compiler/module/trial_module.h"

namespace hone {
namespace {

Target x86(const char* cpu) { return described_target("x86_64-linux-gnu", cpu); }

TEST(Prices, ACoreGetsTheRowOfItsNameOrElseThatOfItsVectors) {
  const auto row = [](const char* cpu) { return name_prices(prices_of(x86(cpu))); };
  EXPECT_EQ(row("znver3"), row("znver2"));
  EXPECT_NE(row("znver4"), row("znver3"));
  EXPECT_NE(row("znver3"), row("skylake"));
  EXPECT_NE(row("znver5"), row("icelake-server"));
  EXPECT_EQ(row("x86-64-v4"), row("icelake-server"));
  EXPECT_EQ(row("x86-64-v3"), row("skylake"));
  EXPECT_NE(row("x86-64-v3"), row("x86-64-v4"));
  EXPECT_TRUE(is_known_core(x86("icelake-server")));
  EXPECT_FALSE(is_known_core(x86("znver3")));
}

TEST(Prices, ThoseThatATargetCarriesReachTheEstimate) {
  const Kernel product =
      parse_kernel(R"(kernel k(a: f32[96, 96], b: f32[96, 96]) -> (y: f32[96, 96]) {
    y[i, j] = sum(a[i, r] * b[r, j] for r < 96)
  })");
  const auto seconds = [&](const Target& target) {
    const Space space(product, target, {});
    return space.estimate(space.schedule_at(space.best_points().front())).seconds;
  };
  Target slower = x86("znver3");
  slower.prices = {{"vectors_per_cycle", 1}};
  EXPECT_NEAR(seconds(slower) / seconds(x86("znver3")), 2, 0.2);
}

TEST(Prices, FollowFromTheRatesOfTheProbes) {
  // At 3 GHz, two units run each 512-bit instruction in halves.
  const std::vector<double> rates{3e9, 0.75e9, 3e9, 6e9, 2.4e9, 144e9, 72e9, 18e9, 12e9};
  const NamedPrices prices = cpu::prices_from(x86("znver4"), rates);
  EXPECT_EQ(prices.at("cycles_per_second"), 3e9);
  EXPECT_EQ(prices.at("multiply_add_latency"), 4);
  EXPECT_EQ(prices.at("vector_unit_bytes"), 32);
  EXPECT_EQ(prices.at("vectors_per_cycle"), 2);
  EXPECT_EQ(prices.at("interference"), 0.45);
  EXPECT_EQ(prices.at("l2_bytes_per_cycle"), 32);
  EXPECT_EQ(prices.at("memory_bytes_per_cycle"), 4);
  EXPECT_EQ(prices.at("several_streams_loss"), 0.5);
}

TEST(Prices, TheProbesBuildForEveryWidthOfVector) {
  for (const Target& target : {x86("x86-64"), x86("haswell"), x86("znver4"),
                               described_target("aarch64-linux-gnu", "cortex-a53")}) {
    for (const Probe& probe : cpu::price_probes(target))
      EXPECT_NO_THROW(build_trial_module(probe.kernel, probe.schedule, target)) << target.cpu;
  }
}

}  // namespace
}  // namespace hone
