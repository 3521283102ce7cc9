#include "compiler/kernel/interpret.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

using testing::ElementsAre;

Tensor tensor_of(DType dtype, const std::vector<double>& values) {
  Tensor tensor(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    if (is_float(dtype)) {
      tensor.set_float(i, values[i]);
    } else {
      tensor.set_integer(i, static_cast<int64_t>(values[i]));
    }
  }
  return tensor;
}

std::vector<double> run(std::string_view text, const std::vector<Tensor>& inputs,
                        Precision precision = Precision::wide) {
  const Tensor result = interpret(parse_kernel(text), inputs, {}, precision)[0];
  std::vector<double> values;
  for (int64_t i = 0; i < result.element_count(); ++i) {
    values.push_back(is_float(result.dtype()) ? result.get_float(i)
                                              : static_cast<double>(result.get_integer(i)));
  }
  return values;
}

double value_of(std::string_view expr, Precision precision = Precision::wide) {
  return run(fmt::format("kernel k() -> (y: f64) {{ y = f64({}) }}", expr), {}, precision)[0];
}

TEST(Interpret, FollowsTheRulesOfArithmetic) {
  const std::vector<std::pair<std::string, double>> cases = {
      {"-7 / 2", -4},
      {"-7 % 2", 1},
      {"7 % -2", -1},
      {"trunc_div(-7, 2)", -3},
      {"trunc_mod(-7, 2)", -1},
      {"5 / 0 + 5 % 0", 0},
      {"min_value(i64) / -1", -0x1p63},
      {"i8(127) + 1", -128},
      {"abs(i8(-128))", -128},
      {"max_value(u64) / 2 > 5", 1},
      {"max(max_value(u64), 1)", 0x1p64},
      {"i8(-128) >> 9", -64},
      {"u8(128) >> 1", 64},
      {"u8(129) << 1", 2},
      {"popcount(i16(-1))", 16},
      {"~true | ~false", 1},
      {"i8(f32(300.5))", 127},
      {"u8(f32(-3))", 0},
      {"i32(f32(nan))", 0},
      {"i32(f32(-2.9))", -2},
      {"bool(f32(0.25))", 1},
      {"round(2.5) + round(3.5)", 6},
      {"-5.5 % 2.0", 0.5},
      {"trunc_mod(-5.5, 2.0)", -1.5},
      {"bitcast(u32, 1.0)", 0x3f800000},
      {"bitcast(f16, u16(0x3c00))", 1},
      {"f16(i64(2049))", 2048},
      {"nan != nan", 1},
  };
  for (const auto& [expr, expected] : cases) EXPECT_EQ(value_of(expr), expected) << expr;
  EXPECT_TRUE(std::isnan(value_of("max(nan, 0.0)")));
  EXPECT_TRUE(std::isnan(value_of("min(0.0, nan)")));
}

TEST(Interpret, RoundsOnlyWhenAsked) {
  EXPECT_EQ(value_of("16777216.0 + 1.0 - 16777216.0"), 1);
  EXPECT_EQ(value_of("16777216.0 + 1.0 - 16777216.0", Precision::declared), 0);
}

TEST(Interpret, Reduces) {
  const Tensor matrix = tensor_of(DType::f32, {1, 2, 3, 4, 5, 6}).reshaped({2, 3});
  EXPECT_THAT(run("kernel k(x: f32[m, k]) -> (y: f32[m, m]) {"
                  "  y[i, j] = sum(x[i, r] * x[j, r] for r < k) }",
                  {matrix}),
              ElementsAre(14, 32, 32, 77));
  EXPECT_THAT(run("kernel k() -> (y: i64[2]) { y[i] = sum(r + i for r < 1000) }", {}),
              ElementsAre(499500, 500500));
  EXPECT_THAT(run("kernel k(x: f32[n]) -> (y: f32) { y = max(x[r] for r < n) }",
                  {tensor_of(DType::f32, {})}),
              ElementsAre(-INFINITY));
}

TEST(Interpret, ScansAndScatters) {
  const Tensor matrix = tensor_of(DType::i32, {1, 2, 3, 4, 5, 6}).reshaped({3, 2});
  EXPECT_THAT(
      run("kernel k(x: i32[m, n]) -> (y: i32[m, n]) { y[i, j] = sum(x[i, j] along i) }", {matrix}),
      ElementsAre(1, 2, 4, 6, 9, 12));
  const auto scatter = [](std::string_view combiner) {
    return run(fmt::format("kernel k(p: i64[n]) -> (y: i64[3]) {{"
                           "  y[i] = 10 then {}(r + 1 at [checked(p[r], 3)] for r < n) }}",
                           combiner),
               {tensor_of(DType::i64, {2, 0, 2})});
  };
  EXPECT_THAT(scatter("sum"), ElementsAre(12, 10, 14));
  EXPECT_THAT(scatter("replace"), ElementsAre(2, 10, 3));
}

TEST(Interpret, ChecksTheAccessesThatCount) {
  const Tensor x = tensor_of(DType::f32, {1, 2});
  const auto with_value = [&](std::string_view value) {
    return run(fmt::format("kernel k(x: f32[n]) -> (y: f32[n + 1]) {{ y[i] = {} }}", value), {x});
  };
  EXPECT_THAT(with_value("select(i < n, x[i], 9)"), ElementsAre(1, 2, 9));
  EXPECT_THAT(with_value("select(i == 0, 9, x[checked(i - 1, n)])"), ElementsAre(9, 1, 2));
  EXPECT_THROW(with_value("x[i]"), BrokenInvariant);
  EXPECT_THROW(with_value("select(i < n, x[i], 9) + x[i]"), BrokenInvariant);
  EXPECT_THROW(with_value("select(x[i - 1] < 0, 1, 2)"), BrokenInvariant);
  EXPECT_THROW(with_value("x[checked(i, n)]"), InputError);
}

TEST(Interpret, RefusesInputsThatDoNotFit) {
  constexpr std::string_view text = "kernel k(a: f32[n], b: f32[n]) -> (y: f32[n]) { y[i] = a[i] }";
  const Tensor two = tensor_of(DType::f32, {1, 2});
  EXPECT_THROW(run(text, {two}), InputError);
  EXPECT_THROW(run(text, {two, tensor_of(DType::f32, {1})}), InputError);
  EXPECT_THROW(run(text, {two, tensor_of(DType::f64, {1, 2})}), InputError);
}

}  // namespace
}  // namespace hone
