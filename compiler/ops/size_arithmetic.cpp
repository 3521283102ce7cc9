#include "compiler/ops/size_arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/prove.h"
#include "compiler/kernel/simplify.h"

namespace hone::ops {
namespace {

/// Numbers up to this keep products of sizes far from overflowing.
constexpr int64_t largest_factor = 1 << 20;

struct Fraction {
  Expr numerator;
  int64_t denominator = 1;

  /// Whether a float holds it exactly. One that does not is still right when rounded to a whole.
  bool is_exact() const { return std::has_single_bit(static_cast<uint64_t>(denominator)); }
};

std::optional<Fraction> fraction_of(const Expr& expr);

std::optional<Fraction> fraction_of_constant(double value) {
  constexpr int64_t finest = 1024;
  const double scaled = value * finest;
  if (std::abs(value) > largest_factor || scaled != std::floor(scaled)) return std::nullopt;
  const auto numerator = static_cast<int64_t>(scaled);
  const int64_t common = std::gcd(numerator, finest);
  return Fraction{numerator / common, finest / common};
}

std::optional<Fraction> fraction_of_binary(const Expr& expr) {
  const std::optional<Fraction> a = fraction_of(expr[0]);
  const std::optional<Fraction> b = fraction_of(expr[1]);
  if (!a || !b || !a->is_exact() || !b->is_exact()) return std::nullopt;
  const bool divides = expr->op == Op::div;
  const int64_t below = divides ? b->numerator.as_integer().value_or(0) : b->denominator;
  if (below < 1 || below > largest_factor / a->denominator) return std::nullopt;
  const int64_t denominator = a->denominator * below;
  if (divides) return Fraction{a->numerator * b->denominator, denominator};
  if (expr->op == Op::mul) return Fraction{a->numerator * b->numerator, denominator};
  return Fraction{binary(expr->op, a->numerator * b->denominator, b->numerator * a->denominator),
                  denominator};
}

/// A float expression of sizes.
std::optional<Fraction> fraction_of(const Expr& expr) {
  if (expr->dtype != DType::f32 && expr->dtype != DType::f64) return std::nullopt;
  switch (expr->op) {
    case Op::constant:
      return fraction_of_constant(expr->real);
    case Op::cast:
      return expr[0]->dtype == DType::i64 ? Fraction{expr[0]} : fraction_of(expr[0]);
    case Op::floor:
    case Op::ceil: {
      const std::optional<Fraction> x = fraction_of(expr[0]);
      if (!x) return std::nullopt;
      const int64_t lift = expr->op == Op::ceil ? x->denominator - 1 : 0;
      return Fraction{(x->numerator + lift) / x->denominator};
    }
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div:
      return fraction_of_binary(expr);
    default:
      return std::nullopt;
  }
}

bool is_factor(const Expr& divisor) {
  const int64_t value = divisor.as_integer().value_or(0);
  return value > 0 && value <= largest_factor;
}

/// (x / c + k) / d  ->  (x + k * c) / (c * d)
Expr divide_once(const Expr& dividend, const Expr& divisor) {
  const Polynomial sum(dividend);
  const Expr inner = sum.without_constant().to_expr();
  if (inner->op != Op::div || !is_factor(inner[1]) || !is_factor(divisor))
    return simplify(dividend / divisor);
  return simplify((inner[0] + inner[1] * sum.constant()) / (inner[1] * divisor));
}

Expr divide_toward_zero(const Expr& dividend, const Expr& divisor,
                        const std::function<void(const Expr&)>& require) {
  if (divisor == 1) return dividend;
  Ranges none_empty;
  for (const std::string& size : variables_of(dividend)) none_empty[size] = {.low = 1};
  if (bounds_of(dividend, none_empty).low < 0)
    return simplify(select(less(dividend, 0), -(-dividend / divisor), dividend / divisor));
  require(less_equal(0, dividend));
  return divide_once(dividend, divisor);
}

}  // namespace

Expr without_idle_clamps(const Expr& extent) {
  if (is_unwieldy(extent)) return extent;
  Ranges large;
  for (const std::string& size : variables_of(extent)) large[size] = {.low = largest_factor};
  const Expr usual = simplify(extent, large);
  if (usual->operations >= extent->operations) return extent;
  const Prover prover({});
  return prover.proves_at_most(usual, extent) && prover.proves_at_most(extent, usual) ? usual
                                                                                      : extent;
}

bool is_size_arithmetic(const Expr& expr) {
  bool is_plain = true;
  for_each_node(expr, [&](const Expr& node) {
    constexpr Op plain[] = {Op::constant, Op::variable, Op::select, Op::add,    Op::sub,
                            Op::mul,      Op::div,      Op::mod,    Op::min,    Op::max,
                            Op::neg,      Op::bit_and,  Op::bit_or, Op::bit_not};
    is_plain = is_plain && (node->dtype == DType::i64 || node->dtype == DType::boolean) &&
               (is_comparison(node->op) || std::ranges::count(plain, node->op) > 0);
  });
  return is_plain;
}

Expr as_size_arithmetic(const Expr& expr, const std::function<void(const Expr&)>& require) {
  if (expr->args.empty() || is_unwieldy(expr) || !loads_of(expr).empty()) return expr;
  return simplify(rewrite(expr, [&](const Expr& node) {
    if (node->dtype != DType::i64) return node;
    if (node->op == Op::div) return divide_once(simplify(node[0]), node[1]);
    if (node->op == Op::trunc_div && is_factor(node[1]) && is_size_arithmetic(node[0]))
      return divide_toward_zero(simplify(node[0]), node[1], require);
    const auto fraction = node->op == Op::cast ? fraction_of(node[0]) : std::nullopt;
    if (!fraction || !is_size_arithmetic(fraction->numerator)) return node;
    return divide_toward_zero(as_size_arithmetic(fraction->numerator, require),
                              fraction->denominator, require);
  }));
}

}  // namespace hone::ops
