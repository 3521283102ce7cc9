#include "compiler/loops/math/approximate.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "runtime/base/error.h"

namespace hone {
namespace {

/// x P(x^2) / Q(x^2), for an odd function that has reached 1 at `limit`.
Number saturating(const Number& argument, double limit, Coefficients p, Coefficients q) {
  const Number x = at_most(at_least(argument, -limit), limit);
  const Number square = x * x;
  const Number numerator = x * polynomial(square, p);
  return at_most(at_least(numerator / polynomial(square, q), -1), 1);
}

Number hyperbolic_tangent(const Number& x) {
  if (!x.is_double()) {
    return saturating(x, 9, {0.999999979, 0.133810261, 0.00349558865, 2.060909e-05, 1.33546701e-08},
                      {1, 0.467143417, 0.0258769842, 0.000328563563, 7.77656227e-07});
  }
  const Number grown = exponential_minus_one(at_most(abs(x), 20) * 2);
  return times_sign_of(x, grown / (grown + 2));
}

Number error_function(const Number& x) {
  if (!x.is_double()) {
    return saturating(
        x, 3.92,
        {1.12837915, 0.190407132, 0.0527488141, 0.00376564635, 0.000284883532, 2.050084e-06},
        {1, 0.502076668, 0.114109389, 0.0149692753, 0.00116254291, 3.80917234e-05});
  }
  const Number a = at_most(abs(x), 6);
  // erf(a) / a - 1, for a up to 1.
  const Number tail =
      polynomial(a * a, {0.12837916709551256, -0.3761263890318355, 0.11283791670945251,
                         -0.02686617064327601, 0.005223977607422165, -0.0008548325989648316,
                         0.00012055295319384363, -1.4924744647469564e-05, 1.6447517539178709e-06,
                         -1.6209175222129108e-07, 1.3722974662567751e-08, -7.801188094613385e-10});
  // log(1 - erf(a)), for a from 1 to 6.
  const Number log_of_rest =
      polynomial(a - 1, {-1.8496055099332482, -2.638967514234767, -0.8431072563599159,
                         -0.04156109801433565, 0.010033825061550853, -0.0019779004554246853,
                         0.00023731327338901112, 2.6305242088626245e-05, -2.7216636921095406e-05,
                         9.696533265111192e-06, -2.158030557507086e-06, 2.2461181298366665e-07,
                         4.705951875090791e-08, -2.903798930804102e-08, 7.310909094533618e-09,
                         -1.0975567323913465e-09, 9.523776441392217e-11, -3.691704841059989e-12});
  return times_sign_of(x, choose(a < 1, multiply_add(a, tail, a), 1 - exponential(log_of_rest)));
}

Number hyperbolic_sine(const Number& x) {
  const Number a = abs(x);
  const Number z = a * a;
  // (sinh(a) - a) / a^3, for a up to 1.
  const Number tail = polynomial(
      z, {0.166667178, 0.00833021104, 0.000203774063},
      {0.16666666666666669, 0.008333333333333139, 0.00019841269841437638, 2.755731915535044e-06,
       2.5052123396398616e-08, 1.6057240507394212e-10, 7.759307249178106e-13});
  const Number half = half_exponential(a);
  return times_sign_of(x, choose(a < 1, multiply_add(a * z, tail, a), half - 0.25 / half));
}

Number hyperbolic_cosine(const Number& x) {
  const Number half = half_exponential(abs(x));
  return half + 0.25 / half;
}

/// log(1 + `excess`), where `excess` tends to 2a and overflows before the result does.
Number log_towards_twice(const Number& a, const Number& excess) {
  const Number is_large = std::ldexp(1, a.fraction_bits() + 2) < a;
  return log_of_one_plus(choose(is_large, a, excess)) +
         choose(is_large, a.like(std::numbers::ln2), a.like(0));
}

Number area_sine(const Number& x) {
  const Number a = abs(x);
  const Number z = a * a;
  return times_sign_of(x, log_towards_twice(a, a + z / (sqrt(z + 1) + 1)));
}

Number area_cosine(const Number& x) {
  const Number t = x - 1;
  const Number value = log_towards_twice(x, t + sqrt(t * (x + 1)));
  return choose(x < 1, x.like(std::numeric_limits<double>::quiet_NaN()), value);
}

Number area_tangent(const Number& x) {
  const Number a = abs(x);
  return times_sign_of(x, log_of_one_plus((a + a) / (1 - a)) * 0.5);
}

}  // namespace

Number approximate(Op op, const Number& x) {
  switch (op) {
    case Op::exp:
      return exponential(x);
    case Op::log:
      return logarithm(x);
    case Op::tanh:
      return hyperbolic_tangent(x);
    case Op::erf:
      return error_function(x);
    case Op::sin:
    case Op::cos:
    case Op::tan:
      return circular(op, x);
    case Op::asin:
      return arcsine(x);
    case Op::acos:
      return arccosine(x);
    case Op::atan:
      return arctangent(x);
    case Op::sinh:
      return hyperbolic_sine(x);
    case Op::cosh:
      return hyperbolic_cosine(x);
    case Op::asinh:
      return area_sine(x);
    case Op::acosh:
      return area_cosine(x);
    case Op::atanh:
      return area_tangent(x);
    default:
      HONE_UNREACHABLE();
  }
}

}  // namespace hone
