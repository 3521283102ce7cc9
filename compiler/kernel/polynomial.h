#pragma once

#include <cstdint>
#include <vector>

#include "compiler/kernel/expr.h"

namespace hone {

/// Whether the expression is too large to reason about. The algebra walks a shared part once for
/// each use, which could take exponential time, so it treats such an expression as an unknown.
inline bool is_unwieldy(const Expr& expr) { return expr->operations > 1000; }

/// Whether it is a sum, difference, product or negation that a `Polynomial` looks into.
bool is_arithmetic(const Expr& expr);

/// An `i64` expression as a constant plus a sum of products of atoms, in a canonical order. An atom
/// is anything but a sum, a product or a constant.
class Polynomial {
 public:
  struct Term {
    std::vector<Expr> atoms;
    int64_t coefficient;

    bool operator==(const Term&) const = default;
  };

  Polynomial() = default;
  explicit Polynomial(int64_t constant) : constant_(constant) {}
  explicit Polynomial(const Expr& expr);
  explicit Polynomial(Term term);

  const std::vector<Term>& terms() const { return terms_; }
  int64_t constant() const { return constant_; }
  bool is_constant() const { return terms_.empty(); }
  bool operator==(const Polynomial&) const = default;

  Polynomial& operator+=(const Polynomial& other);
  Polynomial operator+(const Polynomial& other) const { return Polynomial(*this) += other; }
  Polynomial operator-(const Polynomial& other) const { return *this + other * -1; }
  Polynomial operator*(const Polynomial& other) const;
  Polynomial operator*(int64_t factor) const;

  /// The coefficient of the term that is `atom` alone.
  int64_t coefficient_of(const Expr& atom) const;
  Polynomial without_constant() const;
  Expr to_expr() const;

 private:
  void add_term(Term term);

  std::vector<Term> terms_;
  int64_t constant_ = 0;
};

/// Integer division that rounds down, and up. The divisor is positive.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

}  // namespace hone
