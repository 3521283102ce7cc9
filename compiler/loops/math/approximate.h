#pragma once

#include "compiler/loops/math/number.h"

/// The elementary functions of `f32` and `f64`, as arithmetic on whole vectors. Infinities, NaNs,
/// signed zeros and subnormal numbers behave as in libm. A lane's result depends on no other lane,
/// and is what a scalar would get.
///
/// Each polynomial is a minimax fit, found by Lawson's iteration on the interval that its comment
/// states. Its error is weighted by what it adds to the function's relative error.
namespace hone {

/// An operation from `exp` to `atanh`.
Number approximate(Op op, const Number& x);

// exponential.cpp

Number exponential(const Number& x);
Number logarithm(const Number& x);
/// log(1 + x)
Number log_of_one_plus(const Number& x);
/// exp(x) / 2, which is finite a little further than exp(x) is.
Number half_exponential(const Number& x);
/// exp(x) - 1, for x from 0 to 80.
Number exponential_minus_one(const Number& x);
/// Within one unit in the last place, and exact where the type can hold the result.
Number power(const Number& x, const Number& y);

// trigonometric.cpp

/// `sin`, `cos` or `tan`.
Number circular(Op op, const Number& x);
Number arcsine(const Number& x);
Number arccosine(const Number& x);
Number arctangent(const Number& x);

// rounding.cpp; these are exact.

/// `floor`, `ceil` or `round`, for a target that has no instruction for them.
Number round_by_adding(Op op, const Number& x);
/// C's `fmod`.
Number float_remainder(const Number& x, const Number& y);
/// `div`, `mod`, `trunc_div` or `trunc_mod` of integers of up to 32 bits, which no vector
/// instruction divides.
Number divide_as_floats(Op op, const Number& a, const Number& b);

}  // namespace hone
