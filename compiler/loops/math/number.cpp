#include "compiler/loops/math/number.h"

#include <iterator>

namespace hone {

Number choose(const Number& condition, const Number& a, const Number& b) {
  return {a.math(), a.math().choose(condition.expr(), a.expr(), b.expr())};
}

Number multiply_add(const Number& a, const Number& b, const Number& c) {
  return {a.math(), a.math().multiply_add(a.expr(), b.expr(), c.expr())};
}

Number strict_multiply_add(const Number& a, const Number& b, const Number& c) {
  return {a.math(), a.math().multiply_add(a.expr(), b.expr(), c.expr(), /*strict=*/true)};
}

Number polynomial(const Number& x, Coefficients coefficients) {
  auto next = std::rbegin(coefficients);
  Number sum = x.like(*next);
  while (++next != std::rend(coefficients)) sum = multiply_add(sum, x, x.like(*next));
  return sum;
}

Number polynomial(const Number& x, Coefficients for_f32, Coefficients for_f64) {
  return polynomial(x, x.is_double() ? for_f64 : for_f32);
}

Number times_sign_of(const Number& x, const Number& value) {
  return (value.bits() ^ (x.bits() & x.like(-0.0).bits())).as_float();
}

Number without_low_bits(const Number& x, int count) {
  return ((x.bits() >> count) << count).as_float();
}

Pair exact_product(const Number& a, const Number& b) {
  const Number high = a * b;
  if (a.has_fma()) return {high, strict_multiply_add(a, b, -high)};
  // Dekker's method: the products of the halves are exact.
  const int half = a.fraction_bits() / 2 + 1;
  const Number a1 = without_low_bits(a, half);
  const Number b1 = without_low_bits(b, half);
  const Number a2 = a - a1;
  const Number b2 = b - b1;
  return {high, a1 * b1 - high + a1 * b2 + a2 * b1 + a2 * b2};
}

Pair exact_sum(const Number& a, const Number& b) {
  const Number high = a + b;
  const Number from_b = high - a;
  return {high, (a - (high - from_b)) + (b - from_b)};
}

Pair exact_ordered_sum(const Number& larger, const Number& smaller) {
  const Number high = larger + smaller;
  return {high, smaller - (high - larger)};
}

}  // namespace hone
