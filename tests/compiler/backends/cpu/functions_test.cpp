#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <ranges>

#include "compiler/backends/compile_kernel.h"
#include "compiler/kernel/interpret.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

using Reference = std::function<long double(long double, long double)>;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Each width that this machine can run, and on x86 the oldest instructions too.
std::vector<Target> tested_targets() {
  std::vector<Target> targets = host_targets();
  if (targets.back().is_x86()) targets.back().features.clear();
  return targets;
}

/// y[i] = op(a[i]), or op(a[i], b[i]).
Kernel kernel_of(Op op, DType dtype, int64_t count) {
  const Expr a = load("a", dtype, {variable("i")});
  const Expr value = is_unary(op) ? unary(op, a) : binary(op, a, load("b", dtype, {variable("i")}));
  return {"k",
          {{"a", {dtype, {count}}}, {"b", {dtype, {count}}}},
          {{"y", {{"i", count}}, value}},
          {"y"}};
}

Schedule in_vectors(DType dtype, const Target& target) {
  const int64_t lanes = target.vector_bytes() / std::max<int64_t>(byte_size(dtype), 4);
  return parse_schedule(fmt::format("stage y loops i/{0} vector i/{0}", lanes));
}

Tensor run(Op op, const Tensor& a, const Tensor& b, const Target& target) {
  return run_compiled(kernel_of(op, a.dtype(), a.element_count()), in_vectors(a.dtype(), target),
                      target, {a, b})[0];
}

Tensor tensor_of(DType dtype, const std::vector<double>& values) {
  Tensor tensor(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < tensor.element_count(); ++i) tensor.set_float(i, values[i]);
  return tensor;
}

std::vector<double> special_values(DType dtype) {
  const bool is_double = dtype == DType::f64;
  std::vector<double> values{0, 0.5, 1,          1.5,    2,          2.5, 3,
                             7, 10,  0x1p23 + 1, 0x1p24, 0x1p52 + 1, 1e30};
  values.insert(values.end(), {infinity, NAN, max_value(dtype)->real, is_double ? 5e-324 : 1e-45});
  for (size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

/// Every magnitude, and more where the functions change their formulas, overflow or cross zero.
std::vector<double> arguments(DType dtype) {
  const bool is_double = dtype == DType::f64;
  std::mt19937_64 random(1);
  std::uniform_real_distribution unit(-1.0, 1.0);
  std::vector<double> values = special_values(dtype);
  for (int i = 0; i < 1000; ++i) {
    const uint64_t bits = random();
    values.push_back(is_double ? std::bit_cast<double>(bits)
                               : std::bit_cast<float>(static_cast<uint32_t>(bits)));
    for (const double reach : {1.0, 7.0, is_double ? 750.0 : 105.0, 0x1p21})
      values.push_back(unit(random) * reach);
    values.push_back(1 + std::ldexp(unit(random), -i % 50));
    values.push_back((is_double ? 710 : 89) + unit(random));
    values.push_back(std::round(std::ldexp(unit(random), i % 42)) * std::numbers::pi / 2);
  }
  return values;
}

/// In units in the last place. A wrong infinity, NaN or sign of zero is infinitely far.
double error_of(double actual, long double exact, DType dtype) {
  const double rounded = round_to(dtype, static_cast<double>(exact));
  if (std::isnan(rounded) || std::isnan(actual))
    return std::isnan(rounded) == std::isnan(actual) ? 0 : infinity;
  if (std::signbit(actual) != std::signbit(rounded)) return infinity;
  if (actual == rounded) return 0;
  const bool is_double = dtype == DType::f64;
  const int exponent = std::max(std::ilogb(exact), is_double ? -1022 : -126);
  return static_cast<double>(
      std::ldexp(std::abs(actual - exact), (is_double ? 52 : 23) - exponent));
}

void expect_within(double ulps, Op op, const Reference& reference, const Tensor& a,
                   const Tensor& b) {
  std::vector<long double> exact;
  for (int64_t i = 0; i < a.element_count(); ++i)
    exact.push_back(reference(a.get_float(i), b.get_float(i)));
  for (const Target& target : tested_targets()) {
    const Tensor y = run(op, a, b, target);
    const auto error_at = [&](int64_t i) { return error_of(y.get_float(i), exact[i], a.dtype()); };
    const int64_t worst =
        std::ranges::max(std::views::iota(int64_t{0}, a.element_count()), {}, error_at);
    EXPECT_LE(error_at(worst), ulps) << fmt::format(
        "{} of {} ({}, {}) is {} in vectors of {} bytes", to_string(op), to_string(a.dtype()),
        a.get_float(worst), b.get_float(worst), y.get_float(worst), target.vector_bytes());
  }
}

struct Function {
  Op op;
  long double (*exact)(long double);
  double ulps;
};

const std::vector<Function> functions{
    {Op::floor, std::floor, 0}, {Op::ceil, std::ceil, 0},   {Op::round, std::nearbyint, 0},
    {Op::exp, std::exp, 3},     {Op::log, std::log, 2},     {Op::tanh, std::tanh, 7},
    {Op::erf, std::erf, 7},     {Op::sin, std::sin, 3},     {Op::cos, std::cos, 3},
    {Op::tan, std::tan, 4},     {Op::asin, std::asin, 3},   {Op::acos, std::acos, 2},
    {Op::atan, std::atan, 3},   {Op::sinh, std::sinh, 4},   {Op::cosh, std::cosh, 3},
    {Op::asinh, std::asinh, 3}, {Op::acosh, std::acosh, 3}, {Op::atanh, std::atanh, 3}};

class Functions : public testing::TestWithParam<DType> {};

TEST_P(Functions, AreAccurateOverTheirWholeRange) {
  const Tensor x = tensor_of(GetParam(), arguments(GetParam()));
  for (const Function& function : functions) {
    const Reference exact = [&](long double a, long double) { return function.exact(a); };
    expect_within(function.ulps, function.op, exact, x, x);
  }
}

TEST_P(Functions, PowersAreFaithfulAndRemaindersExact) {
  const DType dtype = GetParam();
  std::vector<double> a;
  std::vector<double> b;
  const auto add = [&](double first, double second) {
    a.push_back(first);
    b.push_back(second);
  };
  for (const double first : special_values(dtype)) {
    for (const double second : special_values(dtype)) add(first, second);
  }
  std::mt19937_64 random(2);
  std::uniform_real_distribution unit(-1.0, 1.0);
  const std::vector<double> values = arguments(dtype);
  for (const double value : values) {
    add(value, values[random() % values.size()]);
    // A power anywhere between underflow and overflow.
    add(value, unit(random) * 1.1 * std::log(max_value(dtype)->real) / std::log(std::abs(value)));
  }
  const Tensor x = tensor_of(dtype, a);
  const Tensor y = tensor_of(dtype, b);
  expect_within(1.5, Op::pow, [](long double p, long double q) { return std::pow(p, q); }, x, y);
  expect_within(
      0, Op::trunc_mod, [](long double p, long double q) { return std::fmod(p, q); }, x, y);
}

TEST_P(Functions, WholePowersThatFitAreExact) {
  std::vector<double> bases;
  std::vector<double> exponents;
  for (int base = -300; base <= 300; ++base) {
    for (int n = 0;
         n < 53 && std::pow(std::abs(base), n) < (GetParam() == DType::f64 ? 0x1p53 : 0x1p24);
         ++n) {
      bases.push_back(base);
      exponents.push_back(n);
    }
  }
  expect_within(
      0, Op::pow, [](long double p, long double q) { return std::pow(p, q); },
      tensor_of(GetParam(), bases), tensor_of(GetParam(), exponents));
}

TEST_P(Functions, GiveAScalarWhatTheyGiveAnyLane) {
  const Tensor x = tensor_of(GetParam(), arguments(GetParam()));
  for (const Op op : {Op::exp, Op::sin, Op::pow}) {
    const Tensor alone =
        run_compiled(kernel_of(op, x.dtype(), x.element_count()),
                     parse_schedule("stage y loops i/1"), host_target(), {x, x})[0];
    const Tensor together = run(op, x, x, host_target());
    for (int64_t i = 0; i < x.element_count(); ++i)
      ASSERT_EQ(error_of(alone.get_float(i), together.get_float(i), x.dtype()), 0)
          << x.get_float(i);
  }
}

TEST_P(Functions, CallLibmOnlyBehindABranch) {
  Target arm{.triple = "aarch64-linux-gnu", .features = {"neon"}};
  for (const Target& target : {tested_targets().back(), arm}) {
    for (const Op op : {Op::floor, Op::exp, Op::atan, Op::asinh, Op::pow, Op::tan, Op::mod}) {
      const std::string code =
          list_kernel(kernel_of(op, GetParam(), 64), in_vectors(GetParam(), target), target, "k",
                      Listing::assembly);
      const bool has_rare_arguments = op == Op::tan || op == Op::mod;
      EXPECT_EQ(testing::Value(code, testing::ContainsRegex("\t(callq|bl)\t[a-z0-9]+(@PLT)?\n")),
                has_rare_arguments)
          << to_string(op) << " for " << target.triple;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Of, Functions, testing::Values(DType::f32, DType::f64),
                         [](const auto& each) { return std::string(to_string(each.param)); });

TEST(IntegerDivision, InVectorsAgreesWithTheInterpreter) {
  for (const DType dtype : {DType::i8, DType::u16, DType::i32, DType::u32}) {
    const int64_t most = max_value(dtype)->integer;
    const std::vector<int64_t> values{0,  1,   -1,       2,        3,    -3,    7,
                                      -7, 100, most / 3, most - 1, most, -most, -most - 1};
    const int64_t count = std::ssize(values);
    const Tensor a(dtype, {count * count});
    const Tensor b(dtype, {count * count});
    for (int64_t i = 0; i < count * count; ++i) {
      a.set_integer(i, values[i / count]);
      b.set_integer(i, values[i % count]);
    }
    for (const Op op : {Op::div, Op::mod, Op::trunc_div, Op::trunc_mod}) {
      for (const Target& target : {tested_targets().front(), tested_targets().back()}) {
        EXPECT_TRUE(
            agree({run(op, a, b, target)}, interpret(kernel_of(op, dtype, count * count), {a, b})))
            << to_string(op) << " of " << to_string(dtype);
      }
    }
  }
}

}  // namespace
}  // namespace hone
