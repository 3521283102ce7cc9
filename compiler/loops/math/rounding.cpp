#include <cmath>
#include <limits>
#include <ranges>
#include <vector>

#include "compiler/loops/math/approximate.h"

namespace hone {
namespace {

/// Long division of magnitudes, by nearly as many bits at a time as the widest float has. It needs
/// a fused multiply-add.
Number long_remainder(const Number& a, const Number& b) {
  const DType widest = a.math().instructions().has_f64 ? DType::f64 : DType::f32;
  const int step = widest == DType::f64 ? 50 : 20;
  const int exponents = 2 * a.exponent_bias() + a.fraction_bits();
  std::vector<Number> divisors{b.as(widest)};
  for (int covered = step; covered < exponents; covered += step)
    divisors.push_back(divisors.back() * std::ldexp(1, step));
  Number rest = a.as(widest);
  for (const Number& divisor : std::views::reverse(divisors)) {
    const Number left = strict_multiply_add(-(rest / divisor).apply(Op::round), divisor, rest);
    rest = choose(rest < divisor, rest, choose(left < 0, left + divisor, left));
  }
  return rest.as(a.dtype());
}

}  // namespace

Number round_by_adding(Op op, const Number& x) {
  const double all_whole = std::ldexp(1, x.fraction_bits());
  const Number a = abs(x);
  Number nearest = choose(a < all_whole, times_sign_of(x, a + all_whole - all_whole), x);
  if (op == Op::round) return nearest;
  if (op == Op::floor) return choose(x < nearest, nearest - 1, nearest);
  return choose(nearest < x, -(-1 - nearest), nearest);  // Upwards from -1 is -0.
}

Number float_remainder(const Number& x, const Number& y) {
  // Without a fused multiply-add, the quotient's products with the divisor's halves must be exact.
  if (!x.has_fma() && !x.is_double())
    return float_remainder(x.as(DType::f64), y.as(DType::f64)).as(DType::f32);
  const int quotient_bits = x.has_fma() ? x.fraction_bits() - 2 : 24;
  const Number a = abs(x);
  const Number b = abs(y);
  const Number quotient = (a / b).apply(Op::round);
  const Number high = x.has_fma() ? b : without_low_bits(b, quotient_bits + 1);
  Number rest = strict_multiply_add(-quotient, high, a);
  if (!x.has_fma()) rest = rest - quotient * (b - high);
  const Number is_exact = (quotient < std::ldexp(1, quotient_bits)) &
                          (abs(rest) < std::numeric_limits<double>::infinity());
  const Arithmetic& math = x.math();
  const Expr size =
      math.choose_rarely((~is_exact).expr(), choose(rest < 0, rest + b, rest).expr(), [&] {
        if (!math.instructions().has_library) return long_remainder(a, b).expr();
        const int lanes = rest.expr()->lanes;
        return binary(Op::trunc_mod, math.spread(a.expr(), lanes), math.spread(b.expr(), lanes));
      });
  return times_sign_of(x, {math, size});
}

/// A float with over half as many bits again as the operands never rounds a quotient up to a whole
/// number.
Number divide_as_floats(Op op, const Number& a, const Number& b) {
  const DType dtype = a.dtype();
  const DType real = byte_size(dtype) < 4 ? DType::f32 : DType::f64;
  const Number is_zero = equal(b, 0);
  const Number ratio = a.as(real) / choose(is_zero, b.like(1), b).as(real);
  Number whole = ratio.apply(Op::floor);
  if (is_signed(dtype) && (op == Op::trunc_div || op == Op::trunc_mod))
    whole = times_sign_of(ratio, abs(ratio).apply(Op::floor));
  // The lowest bits wrap, as the lowest value divided by -1 should.
  const Number quotient = (whole + whole.rounder()).bits().as(dtype);
  return choose(is_zero, a.like(0),
                op == Op::div || op == Op::trunc_div ? quotient : a - quotient * b);
}

}  // namespace hone
