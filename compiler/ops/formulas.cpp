#include "compiler/ops/formulas.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace hone::ops {

Expr like(const Expr& x, double value) {
  if (is_float(x->dtype)) return float_constant(x->dtype, value);
  constexpr double limit = 0x1p62;
  const double held = std::isnan(value) ? 0 : std::clamp(value, -limit, limit);
  return integer_constant(x->dtype, static_cast<int64_t>(held));
}

DType working_type(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 ? DType::f32 : dtype;
}

Expr widen(const Expr& x) { return cast(working_type(x->dtype), x); }

Expr widen_for_mean(const Expr& x) {
  return is_integer(x->dtype) && byte_size(x->dtype) < 8 ? cast(DType::i64, x) : widen(x);
}

Expr abs(const Expr& x) { return unary(Op::abs, x); }
Expr floor(const Expr& x) { return unary(Op::floor, x); }
Expr ceil(const Expr& x) { return unary(Op::ceil, x); }
Expr round(const Expr& x) { return unary(Op::round, x); }
Expr sqrt(const Expr& x) { return unary(Op::sqrt, x); }
Expr exp(const Expr& x) { return unary(Op::exp, x); }
Expr log(const Expr& x) { return unary(Op::log, x); }
Expr tanh(const Expr& x) { return unary(Op::tanh, x); }

Expr square(const Expr& x) { return x * x; }

Expr sign(const Expr& x) {
  const Expr zero = like(x, 0);
  return select(less(zero, x), like(x, 1), select(less(x, zero), like(x, -1), x));
}

Expr is_nan(const Expr& x) { return not_equal(x, x); }

Expr is_finite(const Expr& x) {
  return less(abs(x), float_constant(x->dtype, std::numeric_limits<double>::infinity()));
}

Expr clip(const Expr& x, const Expr& low, const Expr& high) {
  return minimum(maximum(x, low), high);
}

Expr in_range(const Expr& index, const Expr& extent) {
  return less_equal(like(index, 0), index) & less(index, extent);
}

Expr divide(const Expr& a, const Expr& b) {
  return binary(is_float(a->dtype) ? Op::div : Op::trunc_div, a, b);
}

Expr power(const Expr& base, const Expr& exponent) {
  if (exponent->op == Op::constant) {
    if (exponent == like(exponent, 1)) return base;
    if (exponent == like(exponent, 2)) return square(base);
    if (exponent == like(exponent, 3)) return square(base) * base;
  }
  const DType working = is_float(base->dtype) ? working_type(base->dtype) : DType::f64;
  const Expr result = binary(Op::pow, cast(working, base), cast(working, exponent));
  // An integer power is exact, so the last bit of `pow` must not decide it.
  const bool is_exact = is_integer(base->dtype) && is_integer(exponent->dtype);
  return cast(
      base->dtype,
      is_exact ? select(less(abs(result), like(result, 0.75)), result, round(result)) : result);
}

/// Near 0 it cancels the rounding error of 1 + x by using it twice (Kahan).
Expr log1p(const Expr& x) {
  const Expr sum = x + 1.0;
  const Expr near_zero = select(equal(sum, like(x, 1)), x, log(sum) * x / (sum - 1.0));
  return select(less(abs(x), like(x, 0.5)), near_zero, log(sum));
}

Expr expm1(const Expr& x) {
  // Near 0, Taylor's series up to the term that no longer shows.
  const int terms = x->dtype == DType::f64 ? 15 : 8;
  double factorial = 1;
  for (int n = 2; n <= terms; ++n) factorial *= n;
  Expr series = like(x, 1 / factorial);
  for (int n = terms; n > 1; --n) {
    factorial /= n;
    series = series * x + 1 / factorial;
  }
  return select(less(abs(x), like(x, 0.5)), series * x, exp(x) - 1.0);
}

Expr relu(const Expr& x) { return maximum(x, like(x, 0)); }

Expr leaky_relu(const Expr& x, const Expr& slope) {
  return select(less(x, like(x, 0)), x * slope, x);
}

Expr sigmoid(const Expr& x) { return 1.0 / (exp(-x) + 1.0); }

Expr hard_sigmoid(const Expr& x, double slope, double offset) {
  return clip(x * slope + offset, like(x, 0), like(x, 1));
}

Expr softplus(const Expr& x) { return relu(x) + log1p(exp(-abs(x))); }

Expr elu(const Expr& x, double alpha) {
  return select(less(x, like(x, 0)), (exp(x) - 1.0) * alpha, x);
}

Expr gelu(const Expr& x) { return x * 0.5 * (unary(Op::erf, x * (1 / std::numbers::sqrt2)) + 1.0); }

Expr gelu_by_tanh(const Expr& x) {
  constexpr double cubic = 0.044715;  // Hendrycks and Gimpel's fit, as ONNX's Gelu gives it.
  const Expr inner = (x + square(x) * x * cubic) * std::sqrt(2 / std::numbers::pi);
  return x * 0.5 * (tanh(inner) + 1.0);
}

}  // namespace hone::ops
