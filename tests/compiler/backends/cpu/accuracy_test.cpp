#include "compiler/backends/space.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "compiler/schedule/rewrites/rewrites.h"
#include "tests/compiler/random/run_kernel.h"
#include "tests/compiler/random/winograd_cases.h"

namespace hone {
namespace {

TEST(Winograd, KeepsEachErrorToTheResultsOwnTerms) {
  Target target = host_target();
  for (const WinogradShape shape : {WinogradShape{3, 1, 4}, {3, 1, 2}, {3, 2, 2}, {5, 1, 2}}) {
    SCOPED_TRACE(
        fmt::format("window {}, stride {}, tile {}", shape.window, shape.stride, shape.tile));
    target.threads = shape.tile - 1;
    check_winograd(shape, target, [&](const Kernel& kernel, const Schedule& schedule) {
      return compiled_function(kernel, schedule, target);
    });
  }
}

TEST(Winograd, IsGuardedAgainstAnOutlierInThePadding) {
  const auto passes = [](const char* border) {
    const Kernel kernel = parse_kernel(fmt::format(
        R"(kernel k(x: f32[8, 8, 32], const w: f32[2, 3, 3, 32]) -> (y: f32[8, 8, 2]) {{
          pad[h < 10, v < 10, c < 32] = select(1 <= h & h < 9 & 1 <= v & v < 9, x[h - 1, v - 1, c], {})
          y[h, v, o] = sum(pad[h + r, v + s, c] * w[o, r, s, c] for r < 3, s < 3, c < 32) }})",
        border));
    std::mt19937_64 random(1);
    const Kernel guard = guard_of(kernel, {"winograd_4"}).value();
    return interpret(guard, random_inputs(kernel, {}, random))[0].get_integer(0);
  };
  EXPECT_EQ(passes("0.0"), 1);
  EXPECT_EQ(passes("1.0"), 1);
  EXPECT_EQ(passes("9999.0"), 0);
}

TEST(Winograd, IsLeftOutWhereTheResultFeedsAStep) {
  const auto applies = [](const char* type, const char* value) {
    const Kernel kernel = parse_kernel(fmt::format(
        R"(kernel k(x: f32[10, 10, 32], const w: f32[8, 3, 3, 32]) -> (y: {}[8, 8, 8]) {{
          s[h < 8, v < 8, o < 8] = sum(x[h + r, v + t, c] * w[o, r, t, c] for r < 3, t < 3, c < 32)
          y[h, v, o] = let a = s[h, v, o]; {} }})",
        type, value));
    return has_rewrite(kernel, Accuracy::guarded);
  };
  EXPECT_TRUE(applies("f32", "select(a < 0.0, a * 0.125, a)"));
  EXPECT_TRUE(applies("f32", "a + floor(x[h, v, o])"));
  EXPECT_FALSE(applies("bool", "0.0 < a"));
  EXPECT_FALSE(applies("u8", "u8(a)"));
  EXPECT_FALSE(applies("f32", "f32(0.0 < a)"));
  EXPECT_FALSE(applies("f32", "select(0.0 < a, x[h, v, o], 0.0)"));
  EXPECT_FALSE(applies("f32", "round(a * 4.0)"));
}

TEST(FactorSums, LeavesAFactorThatKeepsTheTermsInRange) {
  const Kernel kernel =
      parse_kernel(R"(kernel k(x: f32[3, 40], s: f32[3], w: f32[40, 5]) -> (y: f32[3, 5]) {
    p[i < 3, r < 40] = x[i, r] * s[i]
    y[i, j] = sum(p[i, r] * w[r, j] for r < 40) })");
  std::mt19937_64 random(1);
  const std::vector<Tensor> inputs = random_inputs(kernel, {}, random);
  for (float& x : inputs[0].elements<float>()) x *= 1e38F;
  for (float& s : inputs[1].elements<float>()) s = 1e-37F;
  const Target target = host_target();
  EXPECT_TRUE(agree(run_compiled(kernel, default_schedule(kernel, target), target, inputs),
                    interpret(kernel, inputs)));
}

}  // namespace
}  // namespace hone
