#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "compiler/loops/math/approximate.h"

namespace hone {
namespace {

using std::numbers::pi;

/// An angle as a number of quarter turns, plus at most a little over an eighth of a turn.
struct Angle {
  Number quarters;  ///< An unsigned integer, of which the two lowest bits count.
  Number rest;
};

/// How large an angle `reduce` can take.
double reducible_limit(const Number& x) { return x.is_double() && x.has_fma() ? 0x1p40 : 0x1p20; }

/// Subtracts a multiple of pi / 2 in parts, each of them exactly or nearly so (Cody and Waite).
Angle reduce(const Number& a) {
  const Number shifted = multiply_add(a, a.like(2 / pi), a.like(a.rounder()));
  const auto subtract = [&](DType dtype, Coefficients parts) {
    const Number n = (shifted - a.rounder()).as(dtype);
    Number rest = a.as(dtype);
    for (const double part : parts) rest = strict_multiply_add(n, n.like(-part), rest);
    return Angle{shifted.bits(), rest.as(a.dtype())};
  };
  if (!a.has_fma()) {  // The parts are short, so that their products need no rounding.
    if (!a.is_double()) return subtract(DType::f64, {0x1.921fb544p+0, 0x1.0b4611a626331p-34});
    return subtract(DType::f64,
                    {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104});
  }
  if (!a.is_double())
    return subtract(DType::f32, {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50});
  return subtract(DType::f64,
                  {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110});
}

/// Multiplies by as many digits of 2 / pi as the type's range needs, dropping whole turns from each
/// exact partial product (Payne and Hanek). It needs a fused multiply-add.
Angle reduce_any(const Number& angle) {
  // 48 bits each.
  constexpr auto digits = std::to_array<double>(
      {0xa2f9836e4e44, 0x1529fc2757d1, 0xf534ddc0db62, 0x95993c439041, 0xfe5163abdebb,
       0xc561b7246e3a, 0x424dd2e00649, 0x2eea09d1921c, 0xfe1deb1cb129, 0xa73ee88235f5,
       0x2ebb4484e99c, 0x7026b45f7e41, 0x3991d6398353, 0x39f49c845f8b, 0xbdf9283b1ff8,
       0x97ffde05980f, 0xef2f118b5a0a, 0x6d1f6d367ecf, 0x27cb09b74f46, 0x3f669e5fea2d,
       0x7527bac7ebe5, 0xf17b3d0739f7, 0x8a5292ea6bfb, 0x5fb11f8d5d08});
  const bool has_f64 = angle.math().instructions().has_f64;
  std::vector<double> needed;
  for (const double digit : std::span(digits).first(angle.is_double() ? digits.size() : 5)) {
    if (!has_f64) needed.push_back(std::floor(digit * 0x1p-24));
    needed.push_back(has_f64 ? digit : std::fmod(digit, 0x1p24));
  }
  Number a = has_f64 ? angle.as(DType::f64) : angle;
  Number quarters = a.like(a.rounder());
  Pair fraction{a.like(0), a.like(0)};
  for (const double digit : needed) {
    a = a * (has_f64 ? 0x1p-48 : 0x1p-24);
    const Pair product = exact_product(a, a.like(digit));
    for (const Number& part : {product.high, product.low}) {
      const Pair sum = exact_sum(fraction.high, part - (part * 0.25).apply(Op::round) * 4);
      const Number whole = sum.high.apply(Op::round);
      quarters = quarters + whole;
      fraction = {sum.high - whole, fraction.low + sum.low};
    }
  }
  const Number rest = (fraction.high + fraction.low) * (pi / 2);
  return {quarters.bits().as(angle.is_double() ? DType::u64 : DType::u32), rest.as(angle.dtype())};
}

/// `angle` is the magnitude of `x`.
Number circular_of(Op op, const Number& x, const Angle& angle) {
  const Number& r = angle.rest;
  const Number z = r * r;
  // (sin(r) - r) / r^3 and (cos(r) - 1 + r^2 / 2) / r^4, for z up to 0.7 in f32 and 0.62 in f64.
  const Number sine_tail =
      polynomial(z, {-0.166666493, 0.00833184831, -0.000194740162},
                 {-0.1666666666666663, 0.008333333333322144, -0.00019841269829582142,
                  2.755731361045182e-06, -2.505074489801824e-08, 1.5896004565767128e-10});
  const Number sine = multiply_add(r * z, sine_tail, r);
  const Number cosine =
      polynomial(z, {1, -0.5, 0.0416666344, -0.00138868554, 2.43829563e-05},
                 {1, -0.5, 0.04166666666666659, -0.0013888888888872646, 2.4801587288587894e-05,
                  -2.755731410120625e-07, 2.0875689987042817e-09, -1.1357962684847011e-11});
  const Number quarters = op == Op::cos ? angle.quarters + 1 : angle.quarters;
  const Number is_even = equal(quarters & quarters.like(1), 0);
  const Number across = choose(is_even, sine, cosine);
  if (op == Op::tan) return times_sign_of(x, across / choose(is_even, cosine, -sine));
  const Number half_turns = (quarters << (x.is_double() ? 62 : 30)).as_float();
  return times_sign_of(op == Op::sin ? (half_turns.bits() ^ x.bits()).as_float() : half_turns,
                       across);
}

/// The arcsine of |x| up to 1/2. Beyond that, half of its arccosine: asin(sqrt((1 - |x|) / 2)).
Number small_arcsine(const Number& a) {
  const Number z = choose(a < 0.5, a * a, multiply_add(a, a.like(-0.5), a.like(0.5)));
  const Number s = choose(a < 0.5, a, sqrt(z));
  // (asin(s) - s) / s^3, for s up to 1/2.
  const Number tail = polynomial(
      z, {0.166667536, 0.0749524161, 0.0454770736, 0.0241477154, 0.0422183648},
      {0.16666666666665383, 0.07500000000342968, 0.044642856823551375, 0.030381959328648768,
       0.022371753579233558, 0.017359770348819737, 0.013884605244682763, 0.012173238855232374,
       0.006511013375436702, 0.01957350313535692, -0.01629348812656902, 0.03195859201436146});
  return multiply_add(s * z, tail, s);
}

}  // namespace

Number circular(Op op, const Number& x) {
  const Arithmetic& math = x.math();
  const Number a = abs(x);
  const Number usual = circular_of(op, x, reduce(a));
  return {math, math.choose_rarely((reducible_limit(a) < a).expr(), usual.expr(), [&] {
            return math.instructions().has_library ? unary(op, x.expr())
                                                   : circular_of(op, x, reduce_any(a)).expr();
          })};
}

Number arcsine(const Number& x) {
  const Number a = abs(x);
  const Number angle = small_arcsine(a);
  return times_sign_of(x, choose(a < 0.5, angle, multiply_add(angle, a.like(-2), a.like(pi / 2))));
}

Number arccosine(const Number& x) {
  const Number a = abs(x);
  const Number angle = times_sign_of(x, small_arcsine(a));
  return choose(a < 0.5, pi / 2 - angle,
                multiply_add(angle, a.like(2), choose(x < 0, a.like(pi), a.like(0))));
}

/// Turns the point (1, |x|) back by none, one or two eighths of a turn.
Number arctangent(const Number& x) {
  const Number a = abs(x);
  const Number is_flat = a < std::numbers::sqrt2 - 1;
  const Number is_steep = std::numbers::sqrt2 + 1 < a;
  const auto by_slope = [&](const Number& flat, const Number& middle, const Number& steep) {
    return choose(is_flat, flat, choose(is_steep, steep, middle));
  };
  const Number rise = by_slope(a, a - 1, a.like(-1));
  const Number t = rise / by_slope(a.like(1), a + 1, a);
  const Number z = t * t;
  // (atan(t) - t) / t^3, for |t| up to tan(pi / 8).
  const Number tail = polynomial(
      z, {-0.333329558, 0.199779168, -0.138797373, 0.0805992037},
      {-0.333333333333332, 0.1999999999995403, -0.14285714280243253, 0.11111110785859721,
       -0.09090897827898113, 0.07692061475215879, -0.06663118439829017, 0.058479940802471674,
       -0.05039775821452999, 0.038076484175581606, -0.017920201064423748});
  const Number angle = multiply_add(t * z, tail, t);
  return times_sign_of(x, angle + by_slope(a.like(0), a.like(pi / 4), a.like(pi / 2)));
}

}  // namespace hone
