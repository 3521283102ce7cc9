#include "compiler/kernel/tuple.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/kernel/canonical.h"
#include "compiler/kernel/flops.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "compiler/kernel/verify.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view mean = R"(kernel mean(x: f32[m, n]) -> (y: f32[m]) {
  y[i] = reduce((x[i, r], 1.0) for r < n) {
    total = 0.0 then total[0] + total[1]
    count = 0.0 then count[0] + count[1]
    return total[] / count[]
  }
}
)";

Kernel with_body(std::string_view body, std::string_view type = "f32") {
  return parse_kernel(fmt::format("kernel k(x: f32[m, n]) -> (y: {}[m]) {{\n{}\n}}", type, body));
}

TEST(TupleText, PrintsWhatItParsed) {
  EXPECT_EQ(to_text(parse_kernel(mean)), mean);
  for (const Kernel& kernel :
       {with_body("y[i] = argmin(x[i, r * 2 + s] for r < n / 2, s < 2)", "i64"),
        with_body("y[i] = variance(f16(exp(x[i, r] * x[i, r] + 1)) for r < n)", "f16"),
        with_body("y[i] = x[i, 0] - variance(x[i, r] for r < n)"),
        with_body("y[i] = reduce(x[i, r] for r < n) { t0 = 1 then t0[0] * t0[1]; return 2 }"),
        with_body(R"(y[i] = reduce(let e = exp(x[i, r] * 2 + 1); (e, e > 9) for r < n) {
                       total = 0 then total[0] + total[1]
                       any = false then any[0] | any[1]
                       return select(any, total, 0) })")}) {
    EXPECT_EQ(parse_kernel(to_text(kernel)), kernel) << to_text(kernel);
  }
}

TEST(TupleText, ErrorsNameTheCause) {
  const std::string one = "y[i] = reduce(x[i, r] for r < n) ";
  const std::string two = "y[i] = reduce((x[i, r], r) for r < n) ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {one, "expected '{'"},
      {one + "{ a = 0 then a[0] + a[1] }", "or 'return'"},
      {one + "{ a = 0 then a + a[1] return a }", "2:47: write a[0] or a[1]"},
      {one + "{ a = 0 then a[0] + x[i, 0] return a }", "only its accumulators, not 'x'"},
      {one + "{ a = 0 then a[0] + a[1] return a / f32(n) }", "only its accumulators, not 'n'"},
      {one + "{ a = 0 then a[0] + a[1] return a[0] }", "'a' takes no index"},
      {one + "{ a = x[0, 0] then a[0] return a }", "starts from a number"},
      {one + "{ a = 0 then a[0] < a[1] return a }",
       "this is bool, but the accumulator's term is f32"},
      {one + "{ a = 0 then a[0] b = 0 then b[0] return a }", "no term for the accumulator 'b'"},
      {two + "{ a = 0 then a[0] return a }", "2 terms need as many accumulators, not 1"},
      {two + "{ a = 0 then a[0] a = 0 then a[1] return a }", "two accumulators are called 'a'"},
      {"y[i] = 1 + reduce(x[i, r] for r < n)", "reduce must be a whole stage"},
      {"y[i] = f32(argmax(x[i, 0] along i))", "only sum, prod, min and max can scan"},
      {"y[i] = f32(argmax(x[i, 0]))", "argmax needs axes"},
      {"y[i] = f32(variance(r for r < n))", "variance takes floats, not i64"},
  };
  for (const auto& each : cases)
    EXPECT_THAT([&] { with_body(each.first); }, ThrowsMessage<InputError>(HasSubstr(each.second)));
}

TEST(TupleReduction, IsVerified) {
  const auto refuses = [](const std::function<void(Stage&)>& spoil, const std::string& message) {
    Kernel kernel = parse_kernel(mean);
    spoil(kernel.stages[0]);
    EXPECT_THAT([&] { verify(kernel); }, ThrowsMessage<InputError>(HasSubstr(message)));
  };
  refuses([](Stage& s) { s.combiner = Combiner::sum; }, "only be the terms of a `reduce`");
  refuses([](Stage& s) { s.value = Expr(s.value[0]); }, "a term for each accumulator");
  refuses([](Stage& s) { s.tuple.accumulators[1].identity = 0; }, "is i64, but its term is f32");
  refuses([](Stage& s) { s.tuple.result = s.value[0]; }, "only its accumulators");
}

TEST(TupleReduction, HasAKeyThatFollowsItsCombinerButNotItsNames) {
  const auto key = [](char name, char op) {
    return canonical_text(with_body(fmt::format(
        "y[i] = reduce(x[i, r] for r < n) {{ {0} = 1 then {0}[0] {1} {0}[1] return {0} }}", name,
        op)));
  };
  EXPECT_EQ(key('a', '*'), key('b', '*'));
  EXPECT_NE(key('a', '*'), key('a', '+'));
}

TEST(TupleReduction, CountsTheOperationsOfItsCombiner) {
  EXPECT_EQ(count_flops(parse_kernel(mean), {{"m", 3}, {"n", 10}}), 3 * (2 * 10 + 1));
}

TEST(TupleReduction, IsInterpretedForFewResultsAndForMany) {
  const Kernel kernel = parse_kernel(R"(kernel k<n>() -> (y: f64[m], z: i64[m]) {
    y[i] = variance(f64(r * (i + 1)) for r < n)
    z[i] = argmax((r + i) % n for r < n) })");
  for (const auto& [rows, length] : {std::pair{1, 1000}, {3, 7}, {100, 9}, {700, 3}, {0, 2}}) {
    const std::vector<Tensor> results = interpret(kernel, {}, {{"m", rows}, {"n", length}});
    for (int i = 0; i < rows; ++i) {
      EXPECT_NEAR(results[0].get_float(i), (i + 1) * (i + 1) * (length * length - 1) / 12.0, 1e-6);
      EXPECT_EQ(results[1].get_integer(i), length - 1 - i % length);
    }
  }
}

}  // namespace
}  // namespace hone
