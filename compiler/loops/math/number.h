#pragma once

#include <initializer_list>
#include <utility>

#include "compiler/loops/math/arithmetic.h"

namespace hone {

/// A scalar or a vector whose operators emit code, so that a formula reads as one. A literal takes
/// the type of the number beside it. Products and sums are rounded apart, except by `multiply_add`.
class Number {
 public:
  Number(const Arithmetic& math, Expr value) : math_(&math), value_(std::move(value)) {}

  const Arithmetic& math() const { return *math_; }
  const Expr& expr() const { return value_; }
  DType dtype() const { return value_->dtype; }
  bool has_fma() const { return math_->instructions().has_fma; }

  /// Of a float's format.
  bool is_double() const { return dtype() == DType::f64; }
  int fraction_bits() const { return is_double() ? 52 : 23; }
  int exponent_bias() const { return is_double() ? 1023 : 127; }

  /// Adding it to a float rounds that to an integer, and leaves the integer in the lowest bits.
  double rounder() const { return is_double() ? 0x1.8p52 : 0x1.8p23; }

  /// A constant of this number's type. An integer must be one that a `double` holds.
  Number like(double value) const {
    return {*math_, is_float(dtype()) ? float_constant(dtype(), value)
                                      : integer_constant(dtype(), static_cast<int64_t>(value))};
  }

  Number apply(Op op) const { return {*math_, math_->apply(op, value_)}; }
  Number apply(Op op, const Number& b) const {
    return {*math_, math_->apply(op, value_, b.value_)};
  }
  Number as(DType to) const { return {*math_, math_->convert(to, value_)}; }

  /// Between a float and the unsigned integer that has its bits.
  Number bits() const {
    return {*math_, math_->reinterpret(is_double() ? DType::u64 : DType::u32, value_)};
  }
  Number as_float() const {
    return {*math_, math_->reinterpret(dtype() == DType::u64 ? DType::f64 : DType::f32, value_)};
  }

 private:
  const Arithmetic* math_;
  Expr value_;
};

inline Number operator+(const Number& a, const Number& b) { return a.apply(Op::add, b); }
inline Number operator-(const Number& a, const Number& b) { return a.apply(Op::sub, b); }
inline Number operator*(const Number& a, const Number& b) { return a.apply(Op::mul, b); }
inline Number operator/(const Number& a, const Number& b) { return a.apply(Op::div, b); }
inline Number operator&(const Number& a, const Number& b) { return a.apply(Op::bit_and, b); }
inline Number operator|(const Number& a, const Number& b) { return a.apply(Op::bit_or, b); }
inline Number operator^(const Number& a, const Number& b) { return a.apply(Op::bit_xor, b); }
inline Number operator<(const Number& a, const Number& b) { return a.apply(Op::less, b); }
inline Number operator<=(const Number& a, const Number& b) { return a.apply(Op::less_equal, b); }
inline Number equal(const Number& a, const Number& b) { return a.apply(Op::equal, b); }
inline Number operator-(const Number& a) { return a.apply(Op::neg); }
inline Number operator~(const Number& a) { return a.apply(Op::bit_not); }
inline Number abs(const Number& a) { return a.apply(Op::abs); }
inline Number sqrt(const Number& a) { return a.apply(Op::sqrt); }

inline Number operator+(const Number& a, double b) { return a + a.like(b); }
inline Number operator-(const Number& a, double b) { return a - a.like(b); }
inline Number operator-(double a, const Number& b) { return b.like(a) - b; }
inline Number operator*(const Number& a, double b) { return a * a.like(b); }
inline Number operator/(double a, const Number& b) { return b.like(a) / b; }
inline Number operator<(const Number& a, double b) { return a < a.like(b); }
inline Number operator<(double a, const Number& b) { return b.like(a) < b; }
inline Number operator<<(const Number& a, int b) { return a.apply(Op::shift_left, a.like(b)); }
inline Number operator>>(const Number& a, int b) { return a.apply(Op::shift_right, a.like(b)); }
inline Number equal(const Number& a, double b) { return equal(a, a.like(b)); }
inline Number at_most(const Number& a, double b) { return a.apply(Op::min, a.like(b)); }
inline Number at_least(const Number& a, double b) { return a.apply(Op::max, a.like(b)); }

Number choose(const Number& condition, const Number& a, const Number& b);
Number multiply_add(const Number& a, const Number& b, const Number& c);
/// It rounds once wherever `has_fma`, even if that is slow.
Number strict_multiply_add(const Number& a, const Number& b, const Number& c);

/// The coefficients start with the constant term.
using Coefficients = std::initializer_list<double>;
Number polynomial(const Number& x, Coefficients coefficients);
Number polynomial(const Number& x, Coefficients for_f32, Coefficients for_f64);

/// `value`, negated where `x` has its sign bit set.
Number times_sign_of(const Number& x, const Number& value);

/// `x` with its `count` lowest bits cleared, so that its product with a short number is exact.
Number without_low_bits(const Number& x, int count);

/// A number of twice the precision: the sum of two floats, of which `low` is much the smaller.
struct Pair {
  Number high;
  Number low;
};

Pair exact_product(const Number& a, const Number& b);
Pair exact_sum(const Number& a, const Number& b);
/// Cheaper, for where `larger` is 0 or has no smaller an exponent than `smaller`.
Pair exact_ordered_sum(const Number& larger, const Number& smaller);

}  // namespace hone
