#include <limits>
#include <numbers>
#include <vector>

#include "compiler/lower/arithmetic.h"
#include "runtime/error.h"

// The coefficients are minimax fits of relative error, found by Lawson's iteration on the stated
// intervals. Each list starts with the constant term.
namespace hone {
namespace {

using Coefficients = std::vector<double>;

/// ln 2 as a short number, whose multiples are exact, plus a correction.
constexpr double ln2_high = 0.693359375;
constexpr double ln2_low = std::numbers::ln2 - ln2_high;
constexpr int fraction_bits = 23;
constexpr double infinity = std::numeric_limits<double>::infinity();

Expr f32(double value) { return float_constant(DType::f32, value); }
Expr i32(int64_t value) { return integer_constant(DType::i32, value); }

Expr horner(const Coefficients& coefficients, const Expr& x, const Arithmetic& math,
            double scale = 1) {
  Expr sum = f32(scale * coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    sum = math.multiply_add(sum, x, f32(scale * coefficients[i]));
  return sum;
}

Expr clamp(const Expr& x, double low, double high, const Arithmetic& math) {
  return math.apply(Op::min, math.apply(Op::max, x, f32(low)), f32(high));
}

/// exp(x) = 2^(n - 1) * 2 exp(r), where x = n ln 2 + r. Halving the power of two lets its exponent
/// field run from 0, which gives zero, to 254, from which the product overflows as it should.
Expr exponential(const Expr& argument, const Arithmetic& math) {
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
  constexpr double rounder = 1.5 * (1 << fraction_bits) + 126;
  const Expr x = clamp(argument, -87.6, 89, math);
  const Expr biased = math.multiply_add(x, f32(std::numbers::log2e), f32(rounder));
  const Expr n = math.apply(Op::sub, biased, f32(rounder));
  const Expr r = math.multiply_add(n, f32(-ln2_low), math.multiply_add(n, f32(-ln2_high), x));
  const Expr power =
      math.apply(Op::shift_left, math.reinterpret(DType::i32, biased), i32(fraction_bits));
  // |r| <= 0.3467; error 9.2e-8.
  const Expr doubled =
      horner({1, 0.999999707, 0.499991483, 0.166676375, 0.0418980984, 0.00829028905}, r, math, 2);
  return math.apply(Op::mul, doubled, math.reinterpret(DType::f32, power));
}

/// log(x) = n ln 2 + log(1 + m), with 1 + m between sqrt(1/2) and sqrt(2).
Expr logarithm(const Expr& x, const Arithmetic& math) {
  constexpr int64_t root_half_bits = 0x3f3504f3;
  const Expr is_subnormal = math.apply(Op::less, x, f32(std::numeric_limits<float>::min()));
  const Expr normal = math.choose(is_subnormal, math.apply(Op::mul, x, f32(1 << fraction_bits)), x);
  const Expr bits = math.apply(Op::sub, math.reinterpret(DType::i32, normal), i32(root_half_bits));
  const Expr exponent =
      math.convert(DType::f32, math.apply(Op::shift_right, bits, i32(fraction_bits)));
  const Expr n =
      math.apply(Op::sub, exponent, math.choose(is_subnormal, f32(fraction_bits), f32(0)));
  const Expr fraction = math.apply(Op::bit_and, bits, i32((1 << fraction_bits) - 1));
  const Expr m = math.apply(
      Op::sub, math.reinterpret(DType::f32, math.apply(Op::add, fraction, i32(root_half_bits))),
      f32(1));
  // (log(1 + m) - m) / m^2; error 3.0e-8.
  const Expr tail = horner({-0.499999916, 0.333339502, -0.250017552, 0.199620719, -0.165705091,
                            0.149179776, -0.143075159, 0.0873482251},
                           m, math);
  const Expr near_one = math.multiply_add(math.apply(Op::mul, m, m), tail, m);
  Expr result = math.multiply_add(n, f32(ln2_high), math.multiply_add(n, f32(ln2_low), near_one));
  result = math.choose(math.apply(Op::less, x, f32(infinity)), result, x);
  result = math.choose(math.apply(Op::equal, x, f32(0)), f32(-infinity), result);
  return math.choose(math.apply(Op::less, x, f32(0)), f32(std::numeric_limits<double>::quiet_NaN()),
                     result);
}

/// x P(x^2) / Q(x^2), for an odd function that has reached 1 at `limit`.
Expr saturating(const Expr& argument, double limit, const Coefficients& p, const Coefficients& q,
                const Arithmetic& math) {
  const Expr x = clamp(argument, -limit, limit, math);
  const Expr square = math.apply(Op::mul, x, x);
  const Expr numerator = math.apply(Op::mul, x, horner(p, square, math));
  return clamp(math.apply(Op::div, numerator, horner(q, square, math)), -1, 1, math);
}

}  // namespace

Expr approximate(Op op, const Expr& x, const Arithmetic& math) {
  switch (op) {
    case Op::exp:
      return exponential(x, math);
    case Op::log:
      return logarithm(x, math);
    case Op::tanh:  // Error 2.1e-8.
      return saturating(x, 9,
                        {0.999999979, 0.133810261, 0.00349558865, 2.060909e-05, 1.33546701e-08},
                        {1, 0.467143417, 0.0258769842, 0.000328563563, 7.77656227e-07}, math);
    case Op::erf:  // Error 1.9e-8.
      return saturating(
          x, 3.92,
          {1.12837915, 0.190407132, 0.0527488141, 0.00376564635, 0.000284883532, 2.050084e-06},
          {1, 0.502076668, 0.114109389, 0.0149692753, 0.00116254291, 3.80917234e-05}, math);
    default:
      HONE_UNREACHABLE();
  }
}

}  // namespace hone
