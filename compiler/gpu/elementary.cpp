#include "compiler/gpu/elementary.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "compiler/lower/vector_expr.h"
#include "runtime/error.h"

// These are rare in models, so they are Taylor series after a range reduction: short to write, and
// a few terms longer than a fitted polynomial.
namespace hone::gpu {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr int fraction_bits = 52;

Expr real(double value) { return float_constant(DType::f64, value); }
Expr magnitude(const Expr& x) { return unary(Op::abs, x); }
Expr root(const Expr& x) { return unary(Op::sqrt, x); }
Expr nearest(const Expr& x) { return unary(Op::round, x); }
Expr below(const Expr& x, double limit) { return less(x, real(limit)); }
Expr is_whole(const Expr& x) { return equal(unary(Op::floor, x), x); }
Expr has_sign(const Expr& x) { return less(bitcast(DType::i64, x), 0); }
Expr with_sign_of(const Expr& x, const Expr& value) { return select(has_sign(x), -value, value); }

/// `terms` of a power series that starts at 1. `ratio` gives the nth coefficient over the one
/// before.
Expr series(const Expr& x, int terms, double (*ratio)(double n)) {
  std::vector<double> coefficients{1};
  for (int n = 1; n < terms; ++n) coefficients.push_back(coefficients.back() * ratio(n));
  Expr sum = real(coefficients.back());
  for (int n = terms - 1; n-- > 0;) sum = fma(sum, x, real(coefficients[n]));
  return sum;
}

/// 1 + x/3 + x^2/5 and so on.
Expr odd_reciprocals(const Expr& x) {
  return series(x, 12, [](double n) { return (2 * n - 1) / (2 * n + 1); });
}

Expr power_of_two(const Expr& n) {
  return bitcast(DType::f64, binary(Op::shift_left, n + 1023, fraction_bits));
}

/// For |x| < 0.35.
Expr small_expm1(const Expr& x) {
  return x * series(x, 14, [](double n) { return 1 / (n + 1); });
}

Expr exponential(const Expr& argument) {
  constexpr double ln2_rest = 2.3190468138462996e-17;
  const Expr x = minimum(maximum(argument, real(-746)), real(710));
  const Expr n = nearest(x * real(std::numbers::log2e));
  const Expr r = fma(n, real(-ln2_rest), fma(n, real(-ln2), x));
  // In two halves, since 2^n itself may be out of range.
  const Expr whole = cast(DType::i64, n);
  return (small_expm1(r) + real(1)) * power_of_two(whole / 2) * power_of_two(whole - whole / 2);
}

Expr expm1(const Expr& x) {
  return select(below(magnitude(x), 0.35), small_expm1(x), exponential(x) - real(1));
}

Expr logarithm(const Expr& x) {
  constexpr int64_t root_half_bits = 0x3fe6a09e667f3bcd;
  const Expr is_subnormal = below(x, std::numeric_limits<double>::min());
  const Expr bits = bitcast(DType::i64, select(is_subnormal, x * real(0x1p54), x)) - root_half_bits;
  const Expr n = cast(DType::f64, binary(Op::shift_right, bits, fraction_bits)) -
                 select(is_subnormal, real(54), real(0));
  const Expr m = bitcast(DType::f64, (bits & ((int64_t{1} << fraction_bits) - 1)) + root_half_bits);
  const Expr s = (m - real(1)) / (m + real(1));
  const Expr finite = fma(n, real(ln2), real(2) * s * odd_reciprocals(s * s));
  return select(below(x, 0), real(not_a_number),
                select(equal(x, real(0)), real(-infinity), select(below(x, infinity), finite, x)));
}

/// The quotient undoes the rounding of 1 + x.
Expr log1p(const Expr& x) {
  const Expr u = x + real(1);
  return select(equal(u, real(1)), x,
                logarithm(u) * select(below(x, 1e18), x / (u - real(1)), real(1)));
}

/// sin(x + `quarters` * pi / 2).
Expr sine(const Expr& x, int64_t quarters) {
  const Expr n = nearest(x * real(2 / pi));
  Expr r = x;
  for (const double part : {pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33})
    r = fma(n, real(-part), r);
  const Expr quadrant = cast(DType::i64, n) + quarters;
  const Expr value =
      select(equal(quadrant & 1, 0),
             r * series(r * r, 10, [](double k) { return -1 / (2 * k * (2 * k + 1)); }),
             series(r * r, 10, [](double k) { return -1 / (2 * k * (2 * k - 1)); }));
  return select(below(magnitude(x), 0x1p50), select(equal(quadrant & 2, 0), value, -value),
                real(not_a_number));
}

Expr arctangent(const Expr& x) {
  const Expr is_steep = less(real(1), magnitude(x));
  Expr a = select(is_steep, real(1) / magnitude(x), magnitude(x));
  for (int halvings = 0; halvings < 2; ++halvings) a = a / (real(1) + root(fma(a, a, real(1))));
  const Expr angle = real(4) * a * odd_reciprocals(-(a * a));
  return with_sign_of(x, select(is_steep, real(pi / 2) - angle, angle));
}

/// exp(a) / 2, which is finite a little further than exp(a) is.
Expr half_exponential(const Expr& a) {
  const Expr root_of_it = exponential(a * real(0.5));
  return root_of_it * real(0.5) * root_of_it;
}

Expr error_function(const Expr& x) {
  const Expr a = minimum(magnitude(x), real(6));
  const Expr sum = series(a * a, 100, [](double n) { return 2 / (2 * n + 1); });
  const Expr value = real(2 * std::numbers::inv_sqrtpi) * a * exponential(-(a * a)) * sum;
  return with_sign_of(x, select(equal(a, real(6)), real(1), minimum(value, real(1))));
}

Expr power(const Expr& x, const Expr& y) {
  const Expr a = magnitude(x);
  Expr size = select(equal(a, real(1)) & equal(y, y), real(1), exponential(y * logarithm(a)));
  const Expr is_integer = is_whole(a) & is_whole(y) & less(real(0), y) & below(size, 0x1p44);
  size = select(is_integer, nearest(size), size);
  const Expr is_odd = is_whole(y) & ~is_whole(y * real(0.5));
  const Expr is_undefined = below(x, 0) & below(a, infinity) & ~is_whole(y);
  return select(
      equal(y, real(0)) | equal(x, real(1)), real(1),
      select(is_undefined, real(not_a_number), select(has_sign(x) & is_odd, -size, size)));
}

/// Exact long division, 50 bits at a time. The exponents of x and y differ by at most `range`.
Expr truncated_remainder(const Expr& x, const Expr& y, int range) {
  std::vector<Expr> divisors{magnitude(y)};
  for (int covered = 50; covered < range; covered += 50)
    divisors.push_back(divisors.back() * real(0x1p50));
  Expr rest = magnitude(x);
  for (auto divisor = divisors.rbegin(); divisor != divisors.rend(); ++divisor) {
    const Expr left = fma(-unary(Op::floor, rest / *divisor), *divisor, rest);
    // The quotient may have been rounded up to a whole number.
    const Expr mended = left - select(below(left, 0), -*divisor, real(0));
    rest = select(less(rest, *divisor), rest, mended);
  }
  return with_sign_of(x, rest);
}

Expr function_of(Op op, const Expr& x) {
  const Expr one = real(1);
  const Expr a = magnitude(x);
  switch (op) {
    case Op::exp:
      return exponential(x);
    case Op::log:
      return logarithm(x);
    case Op::erf:
      return error_function(x);
    case Op::sin:
    case Op::cos:
      return sine(x, op == Op::sin ? 0 : 1);
    case Op::tan:
      return sine(x, 0) / sine(x, 1);
    case Op::asin:
      return arctangent(x / root((one - x) * (one + x)));
    case Op::acos:
      return real(2) * arctangent(root((one - x) / (one + x)));
    case Op::atan:
      return arctangent(x);
    case Op::sinh: {
      const Expr e = expm1(a);
      return with_sign_of(
          x, select(below(a, 20), (e + e / (e + one)) * real(0.5), half_exponential(a)));
    }
    case Op::cosh:
      return half_exponential(a) + real(0.25) / half_exponential(a);
    case Op::tanh: {
      const Expr e = expm1(real(2) * minimum(a, real(20)));
      return with_sign_of(x, e / (e + real(2)));
    }
    case Op::asinh:
      return with_sign_of(x, select(below(a, 1e8), log1p(a + a * a / (one + root(fma(a, a, one)))),
                                    logarithm(a) + real(ln2)));
    case Op::acosh:
      return select(below(x, 1), real(not_a_number),
                    select(below(x, 1e8), log1p(x - one + root((x - one) * (x + one))),
                           logarithm(x) + real(ln2)));
    case Op::atanh:
      return with_sign_of(x, real(0.5) * log1p(real(2) * a / (one - a)));
    default:
      HONE_UNREACHABLE();
  }
}

Expr expand(const Expr& node) {
  const Op op = node->op;
  if (!is_float(node->dtype)) return node;
  const bool has_polynomial = op >= Op::exp && op <= Op::erf && node->dtype != DType::f64;
  const auto wide = [&](size_t arg) { return cast(DType::f64, node[arg]); };
  if (op >= Op::exp && op <= Op::atanh && !has_polynomial)
    return cast(node->dtype, function_of(op, wide(0)));
  if (op == Op::pow) {
    const bool is_product =
        node[1]->op == Op::constant && (node[1]->real == 2 || node[1]->real == 3);
    return is_product ? node : cast(node->dtype, power(wide(0), wide(1)));
  }
  if (op != Op::mod && op != Op::trunc_mod) return node;
  const Expr rest = truncated_remainder(wide(0), wide(1), node->dtype == DType::f64 ? 2100 : 280);
  if (op == Op::trunc_mod) return cast(node->dtype, rest);
  const Expr wraps = not_equal(below(rest, 0), below(wide(1), 0)) & not_equal(rest, real(0));
  return cast(node->dtype, select(wraps, rest + wide(1), rest));
}

}  // namespace

Expr expand_functions(const Expr& expr) { return rewrite(expr, expand); }

}  // namespace hone::gpu
