#include "compiler/kernel/simplify.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

using Term = Polynomial::Term;

Expr truth(bool value) { return integer_constant(DType::boolean, value ? 1 : 0); }

/// `whole` as `quotient` * divisor + `rest`.
struct Division {
  Polynomial quotient;
  Polynomial rest;
};

/// Moves into the quotient every term that `divisor`, which is positive, divides exactly.
Division split_multiples(const Polynomial& whole, const Term& divisor) {
  Division result;
  for (const Term& term : whole.terms()) {
    Term left{term.atoms, term.coefficient / divisor.coefficient};
    bool divides = term.coefficient % divisor.coefficient == 0;
    for (const Expr& atom : divisor.atoms) {
      const auto found = std::ranges::find(left.atoms, atom);
      divides = divides && found != left.atoms.end();
      if (divides) left.atoms.erase(found);
    }
    (divides ? result.quotient : result.rest) += Polynomial(divides ? left : term);
  }
  int64_t rest = whole.constant();
  if (divisor.atoms.empty()) {
    result.quotient += Polynomial(floor_div(rest, divisor.coefficient));
    rest =
        (rest % divisor.coefficient + (rest % divisor.coefficient < 0 ? divisor.coefficient : 0));
  }
  result.rest += Polynomial(rest);
  return result;
}

/// (x / d) * d * k + (x % d) * k  ->  x * k
Polynomial rejoin_divisions(const Polynomial& sum) {
  for (const Term& term : sum.terms()) {
    if (term.atoms.size() != 1 || term.atoms[0]->op != Op::mod) continue;
    const Expr& x = term.atoms[0][0];
    const Expr& d = term.atoms[0][1];
    const Polynomial multiple = Polynomial(x / d) * Polynomial(d) * term.coefficient;
    const bool present = std::ranges::all_of(multiple.terms(), [&](const Term& wanted) {
      return std::ranges::find(sum.terms(), wanted) != sum.terms().end();
    });
    if (present && !multiple.is_constant()) {
      return rejoin_divisions(sum - multiple - Polynomial(term) + Polynomial(x) * term.coefficient);
    }
  }
  return sum;
}

/// Tensor data may be anywhere in the range of `i64`, where differences overflow.
bool reads_data(const Expr& expr) {
  return is_unwieldy(expr) || expr->op == Op::load || expr->op == Op::cast ||
         expr->op == Op::bitcast || std::ranges::any_of(expr->args, reads_data);
}

bool has_huge_constant(const Expr& expr) {
  const int64_t value = expr.as_integer().value_or(0);
  return value > INT32_MAX || value < INT32_MIN ||
         std::ranges::any_of(expr->args, has_huge_constant);
}

class Simplifier {
 public:
  explicit Simplifier(const Ranges& ranges) : ranges_(ranges) {}

  Expr simplify(const Expr& expr) {
    if (expr->op == Op::constant) return expr;
    if (expr->op == Op::variable) return simplify_variable(expr);
    if (is_arithmetic(expr)) return rejoin_divisions(expand(expr)).to_expr();
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    return done_.emplace(expr, simplify_operation(expr)).first->second;
  }

 private:
  Expr simplify_variable(const Expr& expr) const {
    const Interval known = bounds_of(expr, ranges_);
    return known.low == known.high ? Expr(known.low) : expr;
  }

  Polynomial expand(const Expr& expr) {
    if (!is_arithmetic(expr)) return Polynomial(simplify(expr));
    if (expr->op == Op::neg) return expand(expr[0]) * -1;
    Polynomial a = expand(expr[0]);
    const Polynomial b = expr[1] == expr[0] ? a : expand(expr[1]);
    if (expr->op == Op::add) return a += b;
    if (expr->op == Op::sub) return a += b * -1;
    return a.is_constant() || b.is_constant() ? a * b : Polynomial(a.to_expr() * b.to_expr());
  }

  /// Whether the algebra of whole numbers may not hold, because of data or a hash's constants.
  bool may_wrap(const Expr& expr) const {
    if (reads_data(expr)) return true;
    return has_huge_constant(expr) && bounds_of(expr, ranges_) == Interval{};
  }

  Interval bounds(const Polynomial& sum) const { return bounds_of(sum.to_expr(), ranges_); }

  Expr simplify_operation(const Expr& original) {
    if (original->op == Op::select) {
      if (const auto known = simplify(original[0]).as_integer()) {
        return simplify(original[*known != 0 ? 1 : 2]);
      }
    }
    std::vector<Expr> args;
    args.reserve(original->args.size());
    for (const Expr& arg : original->args) args.push_back(simplify(arg));
    Expr expr = original.with_args(std::move(args));
    if (expr->op == Op::select) return expr[1] == expr[2] ? expr[1] : expr;
    if (expr->op == Op::cast) return simplify_cast(expr);
    if (expr->op == Op::load || expr->args.empty()) return expr;
    if (expr[0]->dtype == DType::boolean) return simplify_logic(expr);
    return expr[0]->dtype == DType::i64 ? simplify_index(expr) : expr;
  }

  static Expr simplify_cast(const Expr& expr) {
    const std::optional<int64_t> value = expr[0].as_integer();
    // Beyond 2^53, a conversion to float by way of `double` would round twice.
    constexpr int64_t exact = int64_t{1} << 53;
    if (!value || (is_float(expr->dtype) && (*value < 0 || *value > exact))) return expr;
    return integer_constant(expr->dtype, *value);
  }

  static Expr simplify_logic(const Expr& expr) {
    if (expr->op == Op::bit_not) {
      if (const auto known = expr[0].as_integer()) return truth(*known == 0);
      return expr[0]->op == Op::bit_not ? expr[0][0] : expr;
    }
    if (expr->op != Op::bit_and && expr->op != Op::bit_or) return expr;
    for (const size_t side : {0, 1}) {
      if (const auto known = expr[side].as_integer()) {
        const bool is_neutral = (*known != 0) == (expr->op == Op::bit_and);
        return is_neutral ? expr[1 - side] : expr[side];
      }
    }
    return expr[0] == expr[1] ? expr[0] : expr;
  }

  Expr simplify_index(const Expr& expr) {
    switch (expr->op) {
      case Op::div:
      case Op::mod:
        return simplify_division(expr);
      case Op::trunc_div:
      case Op::trunc_mod:
        if (bounds_of(expr[0], ranges_).low < 0 || bounds_of(expr[1], ranges_).low < 0) return expr;
        return simplify_division(expr->op == Op::trunc_div ? expr[0] / expr[1] : expr[0] % expr[1]);
      case Op::min:
      case Op::max:
        if (proves_at_most(expr[0], expr[1])) return expr[expr->op == Op::min ? 0 : 1];
        if (proves_at_most(expr[1], expr[0])) return expr[expr->op == Op::min ? 1 : 0];
        return expr;
      case Op::abs:
        return proves_at_most(0, expr[0]) ? expr[0] : expr;
      case Op::checked:
        return proves_at_most(0, expr[0]) && proves_less(expr[0], expr[1]) ? expr[0] : expr;
      default:
        return is_comparison(expr->op) ? simplify_comparison(expr) : expr;
    }
  }

  Expr simplify_comparison(const Expr& expr) const {
    const Expr& a = expr[0];
    const Expr& b = expr[1];
    if (expr->op == Op::less) {
      if (proves_less(a, b)) return truth(true);
      return proves_at_most(b, a) ? truth(false) : expr;
    }
    if (expr->op == Op::less_equal) {
      if (proves_at_most(a, b)) return truth(true);
      return proves_less(b, a) ? truth(false) : expr;
    }
    if (a == b) return truth(expr->op == Op::equal);
    return proves_less(a, b) || proves_less(b, a) ? truth(expr->op == Op::not_equal) : expr;
  }

  bool proves_at_most(const Expr& a, const Expr& b) const { return proves_gap(a, b, 0); }
  bool proves_less(const Expr& a, const Expr& b) const { return proves_gap(a, b, 1); }

  /// Whether b - a is always at least `gap`, which is 0 or 1.
  bool proves_gap(const Expr& a, const Expr& b, int64_t gap) const {
    const int64_t most = bounds_of(a, ranges_).high;
    const int64_t least = bounds_of(b, ranges_).low;
    if (gap == 0 ? most <= least : most < least) return true;
    // Constants near the limits, such as ONNX's "to the end", would overflow the difference.
    const auto is_risky = [this](const Expr& side) {
      constexpr int64_t limit = int64_t{1} << 61;
      const int64_t value = side.as_integer().value_or(0);
      return value > limit || value < -limit || may_wrap(side);
    };
    if (is_risky(a) || is_risky(b)) return false;
    return bounds(Polynomial(b) - Polynomial(a)).low >= gap;
  }

  Expr simplify_division(const Expr& expr) {
    const bool wants_quotient = expr->op == Op::div;
    const Polynomial divisor(expr[1]);
    if (divisor == Polynomial(0) || expr[0] == 0) return 0;
    if (may_wrap(expr[0]) || may_wrap(expr[1])) return expr;
    if (expr[0] == expr[1]) return wants_quotient ? 1 : 0;
    const Polynomial whole(expr[0]);
    if (divisor.is_constant() && divisor.constant() < 0 && whole.is_constant()) {
      if (expr[0] == INT64_MIN || expr[1] == INT64_MIN) return expr;  // It has no negation.
      const Expr flipped = simplify(binary(expr->op, -expr[0], -expr[1]));
      return wants_quotient ? flipped : simplify(-flipped);
    }
    const bool is_product = divisor.constant() == 0 && divisor.terms().size() == 1;
    const Term by = is_product ? divisor.terms()[0] : Term{{}, divisor.constant()};
    if ((!is_product && !divisor.is_constant()) || by.coefficient < 0) return expr;

    const Division exact = split_multiples(whole, by);
    const Division left = is_product ? divide_opaquely(exact.rest, expr[1])
                                     : divide_by_constant(exact.rest, by.coefficient);
    return (wants_quotient ? exact.quotient + left.quotient : left.rest).to_expr();
  }

  static Division divide_opaquely(const Polynomial& whole, const Expr& divisor) {
    if (whole == Polynomial(0)) return {};
    const Expr dividend = whole.to_expr();
    return {Polynomial(dividend / divisor), Polynomial(dividend % divisor)};
  }

  /// `whole` has no term that `divisor` divides.
  Division divide_by_constant(const Polynomial& whole, int64_t divisor) {
    const Interval known = bounds(whole);
    const int64_t quotient = floor_div(known.low, divisor);
    if (quotient == floor_div(known.high, divisor)) {
      return {Polynomial(quotient), whole - Polynomial(quotient * divisor)};
    }
    // (k * x + small) / (k * d)  ->  x / d, when 0 <= small < k.
    for (const Term& term : whole.terms()) {
      const int64_t k = std::gcd(term.coefficient, divisor);
      if (k == 1) continue;
      const Division parts = split_multiples(whole, {{}, k});
      const Interval small = bounds(parts.rest);
      if (small.low < 0 || small.high >= k) continue;
      const Expr x = parts.quotient.to_expr();
      return {Polynomial(simplify(x / (divisor / k))),
              Polynomial(simplify(x % (divisor / k))) * k + parts.rest};
    }
    return divide_opaquely(whole, divisor);
  }

  const Ranges& ranges_;
  std::unordered_map<Expr, Expr, ExprHash> done_;
};

}  // namespace

Expr simplify(const Expr& expr, const Ranges& ranges) { return Simplifier(ranges).simplify(expr); }

}  // namespace hone
