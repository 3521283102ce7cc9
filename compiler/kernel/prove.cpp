#include "compiler/kernel/prove.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

namespace hone {
namespace {

/// An index of a padded, strided window takes about ten.
constexpr int max_steps = 400;

/// Larger numbers could overflow as goals are scaled and added.
constexpr int64_t max_coefficient = int64_t{1} << 40;

bool is_moderate(int64_t number) { return number > -max_coefficient && number < max_coefficient; }

bool is_moderate(const Polynomial& sum) {
  return is_moderate(sum.constant()) && std::ranges::all_of(sum.terms(), [](const auto& term) {
           return is_moderate(term.coefficient);
         });
}

/// A multiplier that keeps a moderate polynomial far from overflow.
bool is_small(const Polynomial& sum) {
  const auto small = [](int64_t number) { return number > -(1 << 20) && number < (1 << 20); };
  return small(sum.constant()) && std::ranges::all_of(sum.terms(), [&](const auto& term) {
           return small(term.coefficient);
         });
}

}  // namespace

/// Whether computing `expr` might wrap around, which the algebra here knows nothing of. An axis
/// times a size or a stride does not. On data, huge constants and products of axes, it takes bounds
/// to tell.
bool Prover::may_wrap(const Expr& expr) const {
  if (!is_arithmetic(expr)) return false;
  const auto moves = [&](const Expr& factor) {
    return std::ranges::any_of(variables_of(factor),
                               [&](auto& name) { return extents_.contains(name); });
  };
  bool is_wild = false;
  for_each_node(expr, [&](const Expr& node) {
    is_wild |= node->op == Op::load || node->op == Op::cast || node->op == Op::bitcast ||
               node->op == Op::shift_left || !is_moderate(node->integer) ||
               (node->op == Op::mul && moves(node[1]) && moves(node[0]));
  });
  if (!is_wild) return false;
  Ranges axes;
  for (const auto& [name, extent] : extents_)
    axes[name] = {0, std::max<int64_t>(bounds_of(extent).high, 0)};
  const Interval known = bounds_of(expr, axes);
  return !is_moderate(known.low) || !is_moderate(known.high);
}

Polynomial Prover::exact(const Expr& expr) const {
  const bool is_opaque = may_wrap(expr) || !is_moderate(expr->integer);
  // `x | 0` is x, but as a single atom.
  return Polynomial(is_opaque ? binary(Op::bit_or, expr, 0) : expr);
}

Prover::Prover(const std::vector<Axis>& axes) {
  for (const Axis& axis : axes) {
    extents_.emplace(axis.name, axis.extent);
    // Inside a loop, its extent is positive, and so is each size in it if it is their product.
    const Polynomial extent = exact(axis.extent);
    if (extent.is_constant()) continue;
    facts_.push_back(extent - Polynomial(1));
    if (extent.terms().size() != 1 || extent.constant() > 0) continue;
    for (const Expr& atom : extent.terms()[0].atoms) {
      if (atom->op == Op::variable) ranges_[atom->name].low = 1;
    }
  }
}

Prover Prover::assuming(const Expr& condition, bool holds) const {
  Prover result = *this;
  result.assume(condition, holds);
  return result;
}

void Prover::assume(const Expr& condition, bool holds) {
  const Op op = condition->op;
  if (op == Op::bit_not) {
    assume(condition[0], !holds);
  } else if (op == (holds ? Op::bit_and : Op::bit_or)) {
    assume(condition[0], holds);
    assume(condition[1], holds);
  } else if (is_comparison(op) && condition[0]->dtype == DType::i64) {
    const Polynomial gap = exact(condition[1]) - exact(condition[0]);
    if (op == Op::less || op == Op::less_equal) {
      const Polynomial slack = gap - Polynomial(op == Op::less ? 1 : 0);
      facts_.push_back(holds ? slack : Polynomial(-1) - slack);
    } else if (holds == (op == Op::equal)) {
      facts_.push_back(gap);
      facts_.push_back(gap * -1);
    } else if (proves_at_most(condition[0], condition[1])) {
      facts_.push_back(gap - Polynomial(1));
    } else if (proves_at_most(condition[1], condition[0])) {
      facts_.push_back(Polynomial(-1) - gap);
    }
  }
}

bool Prover::proves_at_most(const Expr& a, const Expr& b) const {
  int budget = max_steps;
  return prove(exact(b) - exact(a), budget);
}

bool Prover::prove(const Polynomial& goal, int& budget) const {
  if (--budget < 0 || !is_moderate(goal)) return false;
  if (bounds_of(goal.to_expr(), ranges_).low >= 0) return true;
  const std::optional<Expr> atom = next_atom(goal);
  return (atom && prove_without(*atom, goal, budget)) || prove_by_fact(goal, budget);
}

bool Prover::prove_by_fact(const Polynomial& goal, int& budget) const {
  for (size_t i = facts_.size(); i-- > 0;) {
    const Polynomial& fact = facts_[i];
    for (const Polynomial::Term& term : goal.terms()) {
      const auto shared = std::ranges::find(fact.terms(), term.atoms, &Polynomial::Term::atoms);
      if (shared == fact.terms().end() || (shared->coefficient > 0) != (term.coefficient > 0) ||
          !is_small(fact)) {
        continue;
      }
      Prover rest = *this;
      rest.facts_.erase(rest.facts_.begin() + static_cast<std::ptrdiff_t>(i));
      if (rest.prove(goal * std::abs(shared->coefficient) - fact * std::abs(term.coefficient),
                     budget)) {
        return true;
      }
      break;
    }
  }
  return false;
}

/// Bounds of an atom are in terms of what is inside it, and those of an axis in terms of sizes.
std::optional<Expr> Prover::next_atom(const Polynomial& goal) const {
  std::optional<Expr> best;
  std::pair<bool, int> best_rank;
  for (const Polynomial::Term& term : goal.terms()) {
    for (const Expr& atom : term.atoms) {
      std::pair<bool, int> rank;
      for_each_node(atom, [&](const Expr& node) {
        rank.first |= node->op == Op::variable && extents_.contains(node->name);
        ++rank.second;
      });
      const auto bounded = {Op::div, Op::mod, Op::min, Op::max, Op::abs, Op::select, Op::checked};
      const bool has_bounds =
          atom->op == Op::variable ? rank.first : std::ranges::count(bounded, atom->op) != 0;
      if (has_bounds && rank > best_rank) std::tie(best, best_rank) = std::pair(atom, rank);
    }
  }
  return best;
}

bool Prover::prove_without(const Expr& atom, const Polynomial& goal, int& budget) const {
  Polynomial factor;  // The goal is factor * atom + rest.
  Polynomial rest(goal.constant());
  for (Polynomial::Term term : goal.terms()) {
    const size_t power = std::erase(term.atoms, atom);
    if (power > 1) return false;
    (power == 1 ? factor : rest) += Polynomial(term);
  }
  const auto with = [&](const Expr& value, const Prover& prover) {
    const Polynomial replacement = exact(value);
    return (is_small(factor) || is_small(replacement)) &&
           prover.prove(factor * replacement + rest, budget);
  };
  if (atom->op == Op::select) {
    return with(atom[1], assuming(atom[0], true)) && with(atom[2], assuming(atom[0], false));
  }
  if (atom->op == Op::abs) return loads_of(atom).empty() && with(maximum(atom[0], -atom[0]), *this);

  const Interval sign = bounds_of(factor.to_expr(), ranges_);
  const bool needs_lowest = sign.low >= 0;
  if (!needs_lowest && sign.high > 0) return false;
  if (atom->op == Op::min || atom->op == Op::max) {
    if (needs_lowest == (atom->op == Op::max)) return with(atom[0], *this) || with(atom[1], *this);
    return with(atom[0], assuming(less_equal(atom[0], atom[1]), atom->op == Op::min)) &&
           with(atom[1], assuming(less_equal(atom[0], atom[1]), atom->op == Op::max));
  }
  if (atom->op == Op::variable) return with(needs_lowest ? 0 : extents_.at(atom->name) - 1, *this);
  if (atom->op != Op::checked && !prove(exact(atom[1]) - Polynomial(1), budget)) return false;
  if (atom->op == Op::div) return prove_without_quotient(atom, factor, rest, budget);
  return with(needs_lowest ? 0 : atom[1] - 1, *this);
}

/// With d > 0, q = x / d lies in [(x - d + 1) / d, x / d]. An integer g is not negative as soon as
/// d * g > -d, so the goal may be scaled by d and given d - 1 to spare.
bool Prover::prove_without_quotient(const Expr& quotient, const Polynomial& factor,
                                    const Polynomial& rest, int& budget) const {
  const Polynomial divisor = exact(quotient[1]);
  const Polynomial spare = divisor - Polynomial(1);
  const bool needs_lowest = bounds_of(factor.to_expr(), ranges_).low >= 0;
  const Polynomial scaled = needs_lowest ? exact(quotient[0]) - spare : exact(quotient[0]);
  if (!is_small(divisor) || !is_small(factor)) return false;
  if (prove(factor * scaled + rest * divisor + spare, budget)) return true;

  // Next to other terms, it is better to bound the dividend first and round afterwards.
  Bindings corner;
  const Polynomial dividend = exact(quotient[0]);
  for (const Polynomial::Term& term : dividend.terms()) {
    const Expr& atom = term.atoms[0];
    if (term.atoms.size() != 1 || atom->op != Op::variable) return false;
    if (!extents_.contains(atom->name)) continue;
    corner.emplace(atom->name,
                   (term.coefficient > 0) == needs_lowest ? 0 : extents_.at(atom->name) - 1);
  }
  return !corner.empty() &&
         prove(factor * exact(simplify(substitute(quotient[0], corner) / quotient[1])) + rest,
               budget);
}

}  // namespace hone
