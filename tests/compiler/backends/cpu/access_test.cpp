#include <gmock/gmock.h>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/space.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

void expect_agreement(
    const Kernel& kernel, const std::string& schedule, const Bindings& sizes = {},
    const std::function<void(std::vector<Tensor>&)>& edit = [](auto&) {}) {
  std::mt19937_64 random(1);
  std::vector<Tensor> inputs = random_inputs(kernel, sizes, random);
  edit(inputs);
  EXPECT_TRUE(agree(run_compiled(kernel, parse_schedule(schedule), host_target(), inputs, sizes),
                    interpret(kernel, inputs, sizes)))
      << to_text(kernel) << schedule;
}

std::string default_code(const std::string& text) {
  const Target target{.triple = "x86_64-linux-gnu", .features = {"avx", "avx2", "avx512f", "fma"}};
  const Kernel kernel = parse_kernel(text);
  return list_kernel(kernel, default_schedule(kernel, target), target, "k", Listing::llvm);
}

// A call may hand a kernel an address so far into an input that only what it reads is there.
TEST(PartOfAnInput, IsAllThatPackingAndSplittingRead) {
  const auto run = [](const std::string& body, const std::string& schedule, int64_t present) {
    const auto kernel = [&](int64_t rows) {
      return parse_kernel(
          fmt::format("kernel k(x: f32[{}, 2]) -> (y: f32[2]) {{ {} }}", rows, body));
    };
    std::mt19937_64 random(1);
    const std::vector<Tensor> inputs = random_inputs(kernel(present), {}, random);
    EXPECT_TRUE(
        agree(run_compiled(kernel(2 * present), parse_schedule(schedule), host_target(), inputs),
              interpret(kernel(present), inputs, {})));
  };
  run("y[j] = max(x[r, j] for r < 37)", "stage y loops j/1, r/8 vector r/8 pack x", 37);
  run("y[j] = max(x[r, j] for r < 16385)",
      "rewrite split_reductions stage y_parts loops part/1, j/1, r/1 stage y loops j/1, part/1",
      16385);
}

TEST(UnevenLoads, AgreeWithTheInterpreterInAnyTile) {
  for (const char* value :
       {"x[j, i / 2]", "x[j, i / 3]", "x[j, n - 1 - i]", "x[j, i % 5]", "x[j, i % 35]",
        "x[j, (i + 3) % n]", "x[j, min(max(i - 2, 0), 33)]", "x[j, min(i % 40, 40 - i % 40)]",
        "select(3 * i < n, x[j, 3 * i], 1.0)", "select(i % 3 == 1, x[j, i / 2], 0.0)",
        "select(i < 9, x[j, 8 - i], 0.0)"}) {
    const Kernel kernel = parse_kernel(
        fmt::format("kernel k<n>(x: f32[2, n]) -> (y: f32[2, n]) {{ y[j, i] = {} }}", value));
    expect_agreement(kernel, "stage y loops j/1, i/24 vector i/8", {{"n", 37}});
    for (const char* schedule : {"stage y loops j/1 vector i/16", "stage y loops i/6 vector i/4"})
      expect_agreement(bind_sizes(kernel, {{"n", 37}}), schedule);
  }
}

TEST(InterleavedAccesses, AgreeWithTheInterpreter) {
  for (const int count : {2, 3, 4}) {
    const Kernel kernel = parse_kernel(
        fmt::format("kernel k(x: i16[{0}, 37]) -> (y: i16[37, {0}], z: i16[{0}, 37]) {{\n"
                    "  y[i, c] = x[c, i]\n  z[c, i] = y[i, c]\n}}",
                    count));
    expect_agreement(kernel, "stage y loops i/16 vector i/8 stage z loops i/16 vector i/8");
  }
}

TEST(UnevenLoads, NeedNoGatherByDefault) {
  for (const char* index : {"i / 2", "i % 32", "191 - i", "min(max(i - 1, 0), 189)"}) {
    const std::string code = default_code(fmt::format(
        "kernel k(x: f32[64, 192]) -> (y: f32[64, 192]) {{ y[j, i] = x[j, {}] }}", index));
    EXPECT_THAT(code, HasSubstr("store <16 x float>")) << index;
    EXPECT_THAT(code, Not(HasSubstr("gather"))) << index;
  }
}

TEST(ChainsOfSelects, AgreeWithTheInterpreterWhetherOrNotATileSharesThem) {
  const Kernel kernel = parse_kernel(
      "kernel k<n>(a: f32[n, 5], b: f32[2, 5], c: f32[3, 5]) -> (y: f32[n + 5, 5]) {\n"
      "  y[i, j] = select(i < n, a[i, j], select(i < n + 2, b[i - n, j], c[i - n - 2, j]))\n}");
  for (const char* schedule : {"stage y loops i/1 vector j/4", "stage y loops i/2 vector j/4"}) {
    for (const int64_t n : {0, 3}) expect_agreement(kernel, schedule, {{"n", n}});
  }
}

TEST(Scatters, OfRowsRunInVectorsAndInOrder) {
  for (const char* combiner : {"replace", "sum"}) {
    const Kernel kernel = parse_kernel(fmt::format(
        "kernel k<n>(to: i64[5], u: f32[5, n]) -> (y: f32[2, n]) {{\n"
        "  y[i, j] = 1.0 then {}(u[r, s] at [checked(to[r] % 2, 2), s] for r < 5, s < n)\n}}",
        combiner));
    for (const int64_t n : {3, 16, 21})
      expect_agreement(kernel, "stage y loops i/1, j/8 vector j/8", {{"n", n}});
  }
}

TEST(RaggedReductions, StopAtEachRowsBound) {
  const Kernel kernel = parse_kernel(
      "kernel k<n>(length: i64[4], x: f32[4, n, 5]) -> (y: f32[4, 5]) {\n"
      "  y[i, j] = sum(select(r < length[i], x[i, r, j], 0.0) for r < n)\n}");
  const auto set_lengths = [](std::vector<Tensor>& inputs) {
    std::ranges::copy(std::array<int64_t, 4>{-3, 0, 5, 99}, inputs[0].elements<int64_t>().begin());
  };
  for (const char* schedule :
       {"stage y loops i/1, r/2 vector j/4", "stage y loops i/1, j/1, r/4 vector r/4",
        "stage y loops r/3, i/1, r/1", "stage y loops i/2, r/1"})
    expect_agreement(kernel, schedule, {{"n", 7}}, set_lengths);
}

}  // namespace
}  // namespace hone
