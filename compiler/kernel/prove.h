#pragma once

#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/simplify.h"

namespace hone {

/// Proves inequalities between `i64` expressions for every point of some axes and every value of
/// the symbolic sizes. It is sound but incomplete: false means "not shown".
class Prover {
 public:
  explicit Prover(const std::vector<Axis>& axes);

  /// A prover for the points where `condition` has the value `holds`.
  Prover assuming(const Expr& condition, bool holds) const;

  bool proves_at_most(const Expr& a, const Expr& b) const;

 private:
  bool may_wrap(const Expr& expr) const;
  Polynomial exact(const Expr& expr) const;
  void assume(const Expr& condition, bool holds);

  /// These show that `goal` is not negative, in at most `budget` steps.
  bool prove(const Polynomial& goal, int& budget) const;
  bool prove_by_fact(const Polynomial& goal, int& budget) const;
  bool prove_without(const Expr& atom, const Polynomial& goal, int& budget) const;
  bool prove_without_quotient(const Expr& quotient, const Polynomial& factor,
                              const Polynomial& rest, int& budget) const;

  /// The atom of `goal` to bound first, if any can be.
  std::optional<Expr> next_atom(const Polynomial& goal) const;

  Bindings extents_;
  Ranges ranges_;
  std::vector<Polynomial> facts_;  ///< None is negative.
};

}  // namespace hone
