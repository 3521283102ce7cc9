#pragma once

#include <concepts>

#include "compiler/kernel/expr.h"

/// Functions of single elements.
namespace hone::ops {

/// `value` in the type of `x`. An integer type takes it truncated.
Expr like(const Expr& x, double value);

// A float literal takes the type of the expression beside it.
Expr operator+(const Expr& x, std::floating_point auto y) { return x + like(x, y); }
Expr operator-(const Expr& x, std::floating_point auto y) { return x - like(x, y); }
Expr operator*(const Expr& x, std::floating_point auto y) { return x * like(x, y); }
Expr operator/(const Expr& x, std::floating_point auto y) { return x / like(x, y); }
Expr operator-(std::floating_point auto x, const Expr& y) { return like(y, x) - y; }
Expr operator/(std::floating_point auto x, const Expr& y) { return like(y, x) / y; }

/// `f32` for the 16-bit floats, which are too coarse to compute in; otherwise `dtype`.
DType working_type(DType dtype);
Expr widen(const Expr& x);
/// Integers too: their sum may wrap around, but their mean must not.
Expr widen_for_mean(const Expr& x);

Expr abs(const Expr& x);
Expr floor(const Expr& x);
Expr ceil(const Expr& x);
Expr round(const Expr& x);
Expr sqrt(const Expr& x);
Expr exp(const Expr& x);
Expr log(const Expr& x);
Expr tanh(const Expr& x);

Expr square(const Expr& x);
Expr sign(const Expr& x);
Expr is_nan(const Expr& x);
Expr is_finite(const Expr& x);
Expr clip(const Expr& x, const Expr& low, const Expr& high);

/// Whether 0 <= `index` < `extent`.
Expr in_range(const Expr& index, const Expr& extent);

/// C's division: integers round toward zero.
Expr divide(const Expr& a, const Expr& b);

/// `base` to a power of any type, in the type of `base`. Small constant powers are multiplied out.
Expr power(const Expr& base, const Expr& exponent);

Expr log1p(const Expr& x);
Expr expm1(const Expr& x);

Expr relu(const Expr& x);
Expr leaky_relu(const Expr& x, const Expr& slope);
Expr sigmoid(const Expr& x);
Expr hard_sigmoid(const Expr& x, double slope, double offset);
Expr softplus(const Expr& x);
Expr elu(const Expr& x, double alpha);
Expr gelu(const Expr& x);
Expr gelu_by_tanh(const Expr& x);

}  // namespace hone::ops
