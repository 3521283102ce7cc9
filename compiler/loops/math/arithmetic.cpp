#include "compiler/loops/math/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/math/approximate.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

std::optional<double> float_value(const Expr& expr) {
  const Expr& scalar = expr->op == Op::broadcast ? expr[0] : expr;
  if (scalar->op != Op::constant || !is_float(scalar->dtype)) return std::nullopt;
  return scalar->real;
}

bool has_exact_reciprocal(double value) {
  int exponent = 0;
  return std::fabs(std::frexp(value, &exponent)) == 0.5 && std::abs(exponent) < 100;
}

Expr u32(int64_t value) { return integer_constant(DType::u32, value); }

}  // namespace

DType register_type(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }
DType storage_type(DType dtype) { return is_half(dtype) ? DType::u16 : dtype; }

Expr Arithmetic::spread(const Expr& value, int lanes) const {
  return builder_.bind(broadcast(value, lanes));
}

Expr Arithmetic::plain(Op op, const Expr& a, const Expr& b) const {
  const int lanes = std::max(a->lanes, b->lanes);
  const Expr left = spread(a, lanes);
  return builder_.bind(binary(op, left, spread(b, lanes)));
}

Expr Arithmetic::apply(Op op, const Expr& x) const {
  if (op >= Op::exp) return approximate(op, {*this, x}).expr();
  if (op >= Op::floor && op <= Op::round && !instructions().has_rounding)
    return round_by_adding(op, {*this, x}).expr();
  return builder_.bind(unary(op, x));
}

Expr Arithmetic::apply(Op op, const Expr& a, const Expr& b) const {
  if (!is_float(a->dtype)) {
    // LLVM turns a division by a constant into a multiplication.
    const bool divides_vectors =
        op >= Op::div && op <= Op::trunc_mod && !b.as_integer() && std::max(a->lanes, b->lanes) > 1;
    if (divides_vectors && byte_size(a->dtype) <= 4)
      return divide_as_floats(op, {*this, a}, {*this, b}).expr();
    return plain(op, a, b);
  }
  if (op == Op::min || op == Op::max) return float_extreme(op, a, b);
  if (op == Op::mod) return float_modulo(a, b);
  if (op == Op::trunc_mod) return float_remainder({*this, a}, {*this, b}).expr();
  if (op == Op::pow) return float_power(a, b);
  if (op == Op::shift_left) return builder_.bind(scale(spread(a, b->lanes), b));
  const double constant = float_value(b).value_or(0);
  if (op == Op::div && has_exact_reciprocal(constant)) {
    return plain(Op::mul, a, float_constant(a->dtype, 1 / constant));
  }
  return plain(op, a, b);
}

Expr Arithmetic::float_power(const Expr& a, const Expr& b) const {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Number x(*this, a);
  const std::optional<double> exponent = float_value(b);
  if (exponent == 2) return (x * x).expr();
  if (exponent == 3) return (x * x * x).expr();
  if (exponent == -1) return (1 / x).expr();
  if (exponent == 0.5) return abs(hone::choose(equal(x, -infinity), x, sqrt(x))).expr();
  return power(x, {*this, b}).expr();
}

Expr Arithmetic::float_extreme(Op op, const Expr& a, const Expr& b) const {
  if (float_value(a) && !float_value(b)) return float_extreme(op, b, a);
  // Gives `a` when either is NaN, which is one instruction on x86.
  Expr either = choose(op == Op::max ? plain(Op::less, a, b) : plain(Op::less, b, a), b, a);
  if (const std::optional<double> constant = float_value(b); constant && !std::isnan(*constant))
    return either;
  return choose(plain(Op::not_equal, b, b), b, either);
}

Expr Arithmetic::float_modulo(const Expr& a, const Expr& b) const {
  const Expr zero = float_constant(a->dtype, 0);
  const Expr rest = apply(Op::trunc_mod, a, b);
  const Expr negative = plain(Op::less, rest, zero);
  const Expr opposed = plain(Op::bit_xor, negative, plain(Op::less, b, zero));
  const Expr signed_zero = choose(plain(Op::less, b, zero), float_constant(a->dtype, -0.0), zero);
  return choose(plain(Op::equal, rest, zero), signed_zero,
                choose(opposed, plain(Op::add, rest, b), rest));
}

Expr Arithmetic::multiply_add(const Expr& a, const Expr& b, const Expr& c, bool strict) const {
  const int lanes = std::max({a->lanes, b->lanes, c->lanes});
  const std::vector<Expr> operands{spread(a, lanes), spread(b, lanes), spread(c, lanes)};
  return builder_.bind((strict ? strict_fma : fma)(operands[0], operands[1], operands[2]));
}

Expr Arithmetic::choose(const Expr& condition, const Expr& a, const Expr& b) const {
  const int lanes = std::max({condition->lanes, a->lanes, b->lanes});
  const Expr if_true = spread(a, lanes);
  return builder_.bind(select(condition, if_true, spread(b, lanes)));
}

Expr Arithmetic::choose_rarely(const Expr& is_rare, const Expr& usual,
                               const std::function<Expr()>& rare) const {
  const Expr result = builder_.new_register(usual);
  Body mend = builder_.collect(
      [&] { builder_.add({Assign{result, choose(is_rare, builder_.bind(rare()), usual)}}); });
  builder_.add({Branch{is_rare, std::move(mend)}});
  return builder_.snapshot(result);
}

Expr Arithmetic::combine(Combiner combiner, const Expr& a, const Expr& b) const {
  if (combiner == Combiner::replace) return b;
  const Expr sample = integer_constant(a->dtype, 0);
  return apply(hone::combine(combiner, sample, sample)->op, a, b);
}

Expr Arithmetic::saturate(DType dtype, const Expr& value) const {
  const DType real = value->dtype;
  const double beyond =
      std::ldexp(1, static_cast<int>(8 * byte_size(dtype)) - (is_signed(dtype) ? 1 : 0));
  const double highest = real == DType::f32 ? std::nextafter(static_cast<float>(beyond), 0.0F)
                                            : std::nextafter(beyond, 0.0);
  const Expr lowest = float_constant(real, is_signed(dtype) ? -beyond : 0);
  const Expr number = is_signed(dtype)
                          ? choose(plain(Op::equal, value, value), value, float_constant(real, 0))
                          : value;
  const Expr above = choose(plain(Op::less, lowest, number), number, lowest);
  const Expr clamped = float_extreme(Op::min, above, float_constant(real, highest));
  Expr whole =
      builder_.bind(cast(dtype, byte_size(dtype) < 4 ? cast(DType::i32, clamped) : clamped));
  // The float may be too coarse to hold the highest integer.
  if (highest >= beyond - 1) return whole;
  return choose(plain(Op::less, above, float_constant(real, beyond)), whole, max_value(dtype));
}

/// An `f32` whose last bit says that something was lost, so that rounding it again is exact.
Expr Arithmetic::round_to_odd(const Expr& value) const {
  const Expr nearest = builder_.bind(cast(DType::f32, value));
  const Expr back = builder_.bind(cast(DType::f64, nearest));
  const Expr size = apply(Op::abs, value);
  const Expr overshot = convert(DType::u32, plain(Op::less, size, apply(Op::abs, back)));
  const Expr is_inexact = convert(DType::u32, plain(Op::not_equal, value, back));
  const Expr truncated = plain(Op::sub, reinterpret(DType::u32, nearest), overshot);
  return reinterpret(DType::f32, plain(Op::bit_or, truncated, is_inexact));
}

Expr Arithmetic::convert(DType dtype, const Expr& value) const {
  if (is_float(value->dtype) && is_integer(dtype)) return saturate(dtype, value);
  const Expr converted = is_half(dtype) && value->dtype == DType::f64
                             ? round_to_odd(value)
                             : builder_.bind(cast(register_type(dtype), value));
  return from_storage(dtype, to_storage(dtype, converted));
}

Expr Arithmetic::reinterpret(DType dtype, const Expr& value) const {
  return builder_.bind(bitcast(dtype, value));
}

Expr Arithmetic::to_storage(DType dtype, const Expr& value) const {
  if (dtype == DType::f16) return reinterpret(DType::u16, cast(DType::f16, value));
  if (dtype != DType::bf16) return value;
  const Expr bits = reinterpret(DType::u32, value);
  const Expr high = plain(Op::shift_right, bits, u32(16));
  const Expr to_even = plain(Op::add, plain(Op::bit_and, high, u32(1)), u32(0x7fff));
  const Expr rounded = plain(Op::shift_right, plain(Op::add, bits, to_even), u32(16));
  return convert(DType::u16, choose(plain(Op::not_equal, value, value), u32(0x7fc0), rounded));
}

Expr Arithmetic::from_storage(DType dtype, const Expr& stored) const {
  if (dtype == DType::f16) return builder_.bind(cast(DType::f32, bitcast(DType::f16, stored)));
  if (dtype != DType::bf16) return stored;
  return reinterpret(DType::f32, plain(Op::shift_left, convert(DType::u32, stored), u32(16)));
}

}  // namespace hone
