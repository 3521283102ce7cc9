#include <bit>
#include <cmath>
#include <limits>

#include "compiler/backends/space.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Tensor tensor_of(DType dtype, const std::vector<double>& values) {
  Tensor tensor(dtype, {static_cast<int64_t>(values.size())});
  for (int64_t i = 0; i < tensor.element_count(); ++i) tensor.set_float(i, values[i]);
  return tensor;
}

/// y[i] = f(x[i]), or f(x[i], x[j]) for every pair.
Kernel kernel_of(const Tensor& x, const std::function<Expr(const Expr&, const Expr&)>& f,
                 bool pairs = false) {
  const Expr count = x.element_count();
  const Expr value =
      f(load("x", x.dtype(), {variable("i")}), load("x", x.dtype(), {variable("j")}));
  return {"k",
          {{"x", {x.dtype(), {count}}}},
          {{"y", {{"j", pairs ? count : 1}, {"i", count}}, value}},
          {"y"}};
}

Tensor run(const Kernel& kernel, const Tensor& x, const Target& target) {
  return run_compiled(kernel, default_schedule(kernel, target), target, {x})[0];
}

TEST(Polynomials, MatchLibmAcrossAllOfF32) {
  std::vector<double> values{0.0,   -0.0,  infinity, -infinity, not_a_number,
                             88.72, 88.73, -86.5,    1e-45};
  for (uint64_t bits = 0; bits >> 32 == 0; bits += 50021)
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  const Tensor x = tensor_of(DType::f32, values);
  const std::vector<std::pair<Op, double (*)(double)>> functions{
      {Op::exp, std::exp}, {Op::log, std::log}, {Op::tanh, std::tanh}, {Op::erf, std::erf}};
  for (const Target& target : host_targets()) {
    for (const auto& function : functions) {
      const Tensor y =
          run(kernel_of(x, [&](const Expr& a, const Expr&) { return unary(function.first, a); }), x,
              target);
      for (int64_t i = 0; i < x.element_count(); ++i) {
        const double expected = round_to(DType::f32, function.second(x.get_float(i)));
        const double actual = y.get_float(i);
        const bool close = std::isfinite(expected)
                               ? std::fabs(actual - expected) <= 5e-7 * std::fabs(expected) + 3e-45
                               : actual == expected || (std::isnan(actual) && std::isnan(expected));
        ASSERT_TRUE(close) << to_string(function.first) << "(" << x.get_float(i) << ") is "
                           << actual << ", not " << expected;
      }
    }
  }
}

const std::vector<double> awkward{0,      -0.0,    0.5,      -0.5,      1.5,          2.5,
                                  -2.5,   127.6,   -128.7,   255.5,     256,          65535.9,
                                  0x1p31, -0x1p31, 0x1p32,   0x1p63,    -0x1p63,      0x1p64,
                                  1e30,   -1e30,   infinity, -infinity, not_a_number, 1e-6};

TEST(Arithmetic, CastsSaturateAndRoundAsTheInterpreterDoes) {
  for (const Target& target : {host_targets().front(), host_targets().back()}) {
    for (const DType from : {DType::f32, DType::f64}) {
      for (auto to = DType::boolean; to <= DType::f64;
           to = static_cast<DType>(static_cast<int>(to) + 1)) {
        const Tensor x = tensor_of(from, awkward);
        const Kernel kernel = kernel_of(x, [&](const Expr& a, const Expr&) { return cast(to, a); });
        const Tensor actual = run(kernel, x, target);
        const Tensor expected = interpret(kernel, {x})[0];
        for (int64_t i = 0; i < x.element_count(); ++i) {
          if (std::isnan(expected.get_float(i)) && std::isnan(actual.get_float(i))) continue;
          EXPECT_EQ(actual.get_float(i), expected.get_float(i))
              << awkward[i] << " to " << to_string(to);
        }
      }
    }
  }
}

TEST(Arithmetic, SpecialValuesPassThroughEveryBinaryOperation) {
  const Tensor x = tensor_of(DType::f32, {0, 1, -1, 2.5, -7, 3, infinity, -infinity, not_a_number});
  for (const Op op : {Op::add, Op::mul, Op::div, Op::mod, Op::trunc_mod, Op::min, Op::max, Op::pow,
                      Op::equal, Op::not_equal, Op::less_equal}) {
    const Kernel kernel =
        kernel_of(x, [&](const Expr& a, const Expr& b) { return binary(op, a, b); }, true);
    EXPECT_TRUE(agree({run(kernel, x, host_target())}, interpret(kernel, {x}))) << to_string(op);
  }
}

TEST(Arithmetic, AnIndexOutOfRangeFailsTheCall) {
  const Kernel kernel = parse_kernel(
      "kernel k(x: f32[5], to: i64[19]) -> (y: f32[19]) { y[i] = x[checked(to[i], 5)] }");
  const Target target = host_target();
  const Tensor x(DType::f32, {5});
  const Tensor at(DType::i64, {19});
  EXPECT_NO_THROW(run_compiled(kernel, default_schedule(kernel, target), target, {x, at}));
  for (const int64_t index : {-1, 5}) {
    at.set_integer(18, index);
    EXPECT_THROW(run_compiled(kernel, default_schedule(kernel, target), target, {x, at}),
                 InputError);
  }
}

}  // namespace
}  // namespace hone
