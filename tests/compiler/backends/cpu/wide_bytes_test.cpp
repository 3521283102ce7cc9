#include <gmock/gmock.h>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/space.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/backends/cpu/instruction_cases.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

Kernel convolution(int side, int channels, int filters, int stride, const char* types = "u8") {
  return parse_kernel(fmt::format(
      R"(kernel k(x: {0}[{1}, {1}, {2}], const w: i8[{3}, {2}, 3, 3]) -> (y: i32[{4}, {4}, {3}]) {{
           pad[h < {1} + 2, v < {1} + 2, c < {2}] =
               select(0 < h & h <= {1} & 0 < v & v <= {1}, x[h - 1, v - 1, c], {0}(7))
           y[h, v, o] = sum(i32(pad[{5} * h + r, {5} * v + s, c]) * i32(w[o, c, r, s])
                            for c < {2}, r < 3, s < 3) }})",
      types, side, channels, filters, (side - 1) / stride + 1, stride));
}

/// Runs the best schedule of each family that has the rewrite.
void check_rewrite(const std::string& rewrite, const Kernel& kernel,
                   const std::vector<Tensor>& inputs, const Bindings& sizes = {}) {
  const Target target = can_run(host_target(), x86("haswell")) ? x86("haswell") : x86("generic");
  if (!can_run(host_target(), target)) GTEST_SKIP() << "it needs x86";
  const Space space(kernel, target, {.sizes = sizes});
  const std::vector<Tensor> expected = interpret(kernel, inputs, sizes);
  int checked = 0;
  for (const Point& point : space.best_points()) {
    const Schedule schedule = space.schedule_at(point);
    if (schedule.rewrites.empty() || schedule.rewrites[0] != rewrite) continue;
    EXPECT_TRUE(agree(run_compiled(kernel, schedule, target, inputs, sizes), expected))
        << to_text(kernel) << to_text(schedule);
    ++checked;
  }
  EXPECT_GT(checked, 0) << to_text(kernel);
}

TEST(WideBytes, GiveExactProducts) {
  const Bindings sizes{{"m", 7}};
  for (const char* text : {
           R"(kernel k(x: u8[m, 21], const w: i8[21, 19]) -> (y: i32[m, 19]) {
                y[i, j] = sum(i32(x[i, r]) * i32(w[r, j]) for r < 21) })",
           R"(kernel k(x: i8[2, 11, 18], w: u8[9, 18]) -> (y: i32[6, 9]) {
                y[i, j] = sum(i32(w[j, r]) * i32(x[1, 2 * i, r]) for r < 18) })",
           R"(kernel k(x: u8[12, 10], const w: i8[9, 3, 10]) -> (y: i32[4, 9]) {
                y[i, j] = sum(i32(x[2 * i + t, r]) * i32(w[j, t, r]) for t < 3, r < 10) })"}) {
    const Kernel kernel = parse_kernel(text);
    check_rewrite("widen_bytes", kernel, extreme_inputs(kernel, sizes), sizes);
  }
}

TEST(WideBytes, GiveAnExactWinograd) {
  for (const Kernel& kernel : {convolution(5, 11, 9, 1), convolution(9, 10, 9, 2, "i8")})
    check_rewrite("winograd_bytes", kernel, extreme_inputs(kernel));
}

TEST(WideBytes, TakeWinogradOnlyAsFarAsTheLargestSumFits) {
  const Kernel kernel = convolution(3, 1827, 2, 1);
  const std::vector<Tensor> inputs = extreme_inputs(kernel);
  std::ranges::fill(inputs[0].bytes(), std::byte{255});
  std::ranges::fill(inputs[1].bytes(), std::byte{128});
  check_rewrite("winograd_bytes", kernel, inputs);
  EXPECT_THROW(apply_rewrites(convolution(3, 1828, 2, 1), {"winograd_bytes"}), IllegalSchedule);
}

TEST(WideBytes, AreTheDefaultOnlyWhereNoInstructionTakesBytes) {
  const Kernel kernel = convolution(14, 128, 128, 1);
  EXPECT_THAT(default_schedule(kernel, x86("haswell")).rewrites, Contains("winograd_bytes"));
  for (const Target& target : {x86("cascadelake"), arm("cortex-a76"), x86("sm_80")}) {
    const Space space(kernel, target);
    for (const Family& family : space.families()) EXPECT_THAT(family.name, Not(HasSubstr("bytes")));
  }
}

TEST(WideBytes, LeaveAFullTileInRegisters) {
  const Kernel kernel =
      parse_kernel(R"(kernel k(x: i16[6, 64], const w: i16[64, 16]) -> (y: i32[6, 16]) {
    y[i, j] = sum(i32(x[i, r]) * i32(w[r, j]) for r < 64) })");
  const Schedule schedule = parse_schedule("stage y loops r/8 vector j/8 using pmaddwd_i16 pack w");
  EXPECT_THAT(list_kernel(kernel, schedule, x86("znver3"), "k", Listing::assembly),
              Not(HasSubstr("(%rsp)")));
}

}  // namespace
}  // namespace hone
