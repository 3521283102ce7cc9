#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/loops/math/approximate.h"

namespace hone {
namespace {

using std::numbers::ln2;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// ln 2 as a short number, whose multiples by an exponent are exact, plus a correction.
Pair ln2_like(const Number& x) {
  if (x.is_double()) return {x.like(0x1.62e42ffp-1), x.like(-0x1.718432a1b0e26p-35)};
  return {x.like(0.693359375), x.like(ln2 - 0.693359375)};
}

/// Splits x into n ln 2 + r, with |r| < 0.348, and later multiplies by 2^(n - `halvings`).
///
/// Exponents from the least subnormal number's to infinity's are more than an exponent field
/// holds. So without an instruction for it, a negative x is scaled in two steps.
class PowerOfTwo {
 public:
  explicit PowerOfTwo(const Number& argument, int halvings = 0)
      : argument_(argument),
        lowest_(-(argument.exponent_bias() + argument.fraction_bits() + 1.4 - halvings) * ln2),
        halvings_(halvings),
        x_(clamped()),
        shifted_(multiply_add(x_, x_.like(std::numbers::log2e), shift())) {}

  /// The high part is exact.
  Pair rest() const {
    const Pair step = ln2_like(x_);
    return {multiply_add(-n(), step.high, x_), -n() * step.low};
  }

  Number rounded_rest() const {
    const Pair step = ln2_like(x_);
    return multiply_add(-n(), step.low, multiply_add(-n(), step.high, x_));
  }

  /// What rounds to 0 is multiplied by 0, or masked, since some CPUs underflow very slowly.
  Number scale(const Number& value) const {
    if (has_instruction()) {
      const Number scaled = value.apply(Op::shift_left, halvings_ == 0 ? n() : n() - halvings_);
      return choose(argument_ < lowest_, value.like(0), scaled);
    }
    // The power is halved, so that the field's greatest value need not be infinity's.
    const Number power = (shifted_.bits() << x_.fraction_bits()).as_float();
    return value * choose(x_ < 0, x_.like(std::ldexp(2, -headroom())), x_.like(2)) * power;
  }

 private:
  bool has_instruction() const { return argument_.math().can_scale(argument_.expr()); }
  int headroom() const { return argument_.fraction_bits() + 2; }
  Number n() const { return shifted_ - shift(); }

  Number clamped() const {
    const Number x = at_most(argument_, (argument_.exponent_bias() + 1.4 + halvings_) * ln2);
    return has_instruction() ? x : at_least(x, lowest_);
  }

  /// Rounds to n, and leaves the power's exponent field in the lowest bits.
  Number shift() const {
    const double shift = x_.rounder() + x_.exponent_bias() - 1 - halvings_;
    if (has_instruction()) return x_.like(shift);
    return choose(x_ < 0, x_.like(shift + headroom()), x_.like(shift));
  }

  Number argument_;
  double lowest_;
  int halvings_;
  Number x_;
  Number shifted_;
};

/// (exp(r) - 1 - r) / r^2, for |r| < 0.348.
Number exponential_tail(const Number& r) {
  return polynomial(
      r, {0.5, 0.166666672, 0.0416663513, 0.00833326764, 0.00139413471, 0.000199182803},
      {0.5, 0.16666666666666677, 0.04166666666666671, 0.008333333333321301, 0.0013888888888859495,
       0.00019841269887055943, 2.480158737678939e-05, 2.755724318803518e-06, 2.7557227485791405e-07,
       2.5109419922067385e-08, 2.09295747961239e-09});
}

Number exponential_from(const PowerOfTwo& split) {
  const Number r = split.rounded_rest();
  return split.scale(r.is_double() ? multiply_add(r * r, exponential_tail(r), r) + 1
                                   : polynomial(r, {1, 0.999999707, 0.499991483, 0.166676375,
                                                    0.0418980984, 0.00829028905}));
}

/// Rounds only once, but for errors well below the last place.
Number precise_exponential(const Pair& x) {
  const PowerOfTwo split(x.high);
  const Pair rest = split.rest();
  // The low part means nothing where the high one was clamped.
  const Number low = choose(abs(x.high) < 2 * x.high.exponent_bias(), x.low, x.low.like(0));
  const Pair r = exact_sum(rest.high, rest.low + low);
  const Pair linear = exact_ordered_sum(r.high.like(1), r.high);
  const Number small = multiply_add(r.low, linear.high, linear.low);
  return split.scale(linear.high + multiply_add(r.high * r.high, exponential_tail(r.high), small));
}

/// 2^n (1 + m), with 1 + m between sqrt(1/2) and sqrt(2).
struct Normalized {
  Number n;
  Number m;
};

/// Of a normal, positive `x`, whose exponent is too great by `excess`.
Normalized normalize(const Number& x, const Number& excess) {
  const int fraction_bits = x.fraction_bits();
  const Number root_half = x.like(std::numbers::sqrt2 / 2).bits();
  const Number moved = x.bits() + (x.like(1).bits() - root_half);
  const Number field = ((moved >> fraction_bits) | x.like(x.rounder()).bits()).as_float();
  const Number fraction = moved & moved.like(std::ldexp(1, fraction_bits) - 1);
  return {field - (excess + (x.rounder() + x.exponent_bias())),
          (fraction + root_half).as_float() - 1};
}

Normalized normalize(const Number& x) {
  const Number is_subnormal = x < std::ldexp(1, 1 - x.exponent_bias());
  return normalize(choose(is_subnormal, x * std::ldexp(1, x.fraction_bits()), x),
                   choose(is_subnormal, x.like(x.fraction_bits()), x.like(0)));
}

/// (2 atanh(s) - 2s - 2s^3 / 3) / s^5, for z = s^2 up to 0.0295. With s = m / (2 + m), 2 atanh(s)
/// is log(1 + m).
Number logarithm_tail(const Number& z) {
  return polynomial(
      z, {0.400001526, 0.285470277, 0.234212115},
      {0.4000000000000229, 0.2857142857008322, 0.2222222252297533, 0.18181784089116124,
       0.1538677060667164, 0.1325649842873237, 0.13199380827850626});
}

/// log(1 + m)
Number logarithm_near_one(const Number& m) {
  if (!m.is_double()) {
    return multiply_add(m * m,
                        polynomial(m, {-0.499999916, 0.333339502, -0.250017552, 0.199620719,
                                       -0.165705091, 0.149179776, -0.143075159, 0.0873482251}),
                        m);
  }
  const Number s = m / (m + 2);
  const Number z = s * s;
  const Number tail = multiply_add(logarithm_tail(z), z, z.like(2.0 / 3));
  return multiply_add(s, multiply_add(z, tail, -m), m);  // 2s is m - sm.
}

/// `value` where `x` is positive and finite, and elsewhere the logarithm of `x`.
Number with_logarithms_limits(const Number& x, const Number& value) {
  return choose(x < 0, x.like(not_a_number),
                choose(equal(x, 0), x.like(-infinity), choose(x < infinity, value, x)));
}

Number logarithm_from(const Normalized& x) {
  const Pair step = ln2_like(x.m);
  return multiply_add(x.n, step.high, multiply_add(x.n, step.low, logarithm_near_one(x.m)));
}

/// A power magnifies the logarithm's error by up to the greatest exponent, so the series' first two
/// terms are kept in pairs.
Pair precise_logarithm(const Number& x) {
  const auto [n, m] = normalize(x);
  const Pair divisor = exact_ordered_sum(m.like(2), m);
  const Number reciprocal = 1 / divisor.high;
  const Number s = m * reciprocal;
  const Pair back = exact_product(s, divisor.high);
  const Number s_low = multiply_add(-s, divisor.low, m - back.high - back.low) * reciprocal;

  const Pair z = exact_product(s, s);
  const Pair cube = exact_product(z.high, s);
  const Number two_thirds = s.like(2.0 / 3);
  const double two_thirds_low =
      std::ldexp(s.is_double() ? 1.0 / 3 : -1.0 / 3, -s.fraction_bits() - 1);
  const Pair cubic = exact_product(cube.high, two_thirds);
  Number low = multiply_add(multiply_add(z.low, s, cube.low), two_thirds, cubic.low);
  low = multiply_add(s_low, polynomial(z.high, {2, 2, 2}), low);
  const Number tail = multiply_add(logarithm_tail(z.high), z.high, s.like(two_thirds_low));
  low = multiply_add(cube.high, tail, low);

  const Pair step = ln2_like(x);
  const Pair series = exact_ordered_sum(s + s, cubic.high);
  const Pair sum = exact_ordered_sum(n * step.high, series.high);
  return exact_ordered_sum(sum.high, multiply_add(n, step.low, low + series.low + sum.low));
}

}  // namespace

Number exponential(const Number& x) { return exponential_from(PowerOfTwo(x)); }

Number half_exponential(const Number& x) { return exponential_from(PowerOfTwo(x, 1)); }

Number exponential_minus_one(const Number& x) {
  const PowerOfTwo split(x);
  const Number r = split.rounded_rest();
  const Number power = split.scale(x.like(1));
  return multiply_add(power, multiply_add(r * r, exponential_tail(r), r), power - 1);
}

Number logarithm(const Number& x) {
  return with_logarithms_limits(x, logarithm_from(normalize(x)));
}

Number log_of_one_plus(const Number& x) {
  const Number sum = x + 1;
  Normalized parts = normalize(sum, x.like(0));
  // What the sum lost goes back into m, divided by 2^n. Past a few dozen bits it is negligible.
  const Number field = (x.rounder() + x.exponent_bias()) - at_most(parts.n, 64);
  parts.m = multiply_add(x - (sum - 1), (field.bits() << x.fraction_bits()).as_float(), parts.m);
  return with_logarithms_limits(sum, logarithm_from(parts));
}

Number power(const Number& x, const Number& y) {
  const Number a = abs(x);
  const Pair log = precise_logarithm(a);
  const Number log_high = with_logarithms_limits(a, log.high);
  const Pair product = exact_product(y, log_high);
  const Number size = precise_exponential({product.high, multiply_add(y, log.low, product.low)});

  const Number is_whole = equal(y.apply(Op::round), y);
  const Number is_odd = is_whole & ~equal((y * 0.5).apply(Op::round) * 2, y);
  const Number is_undefined = (x < 0) & (a < infinity) & ~is_whole;
  const Number is_one = equal(y, 0) | equal(x, 1) | (equal(a, 1) & equal(abs(y), infinity));
  const Number value = choose(is_odd, times_sign_of(x, size), size);
  return choose(is_one, x.like(1), choose(is_undefined, x.like(not_a_number), value));
}

}  // namespace hone
