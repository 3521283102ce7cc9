#include "compiler/kernel/polynomial.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/base/limits.h"

namespace hone {
namespace {

int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

/// Variables come first, by name, so that printed indices read well.
bool atom_before(const Expr& a, const Expr& b) {
  if (a->op != b->op) return a->op < b->op;
  if (a->name != b->name) return a->name < b->name;
  return a->hash < b->hash;
}

bool term_before(const Polynomial::Term& a, const Polynomial::Term& b) {
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, atom_before);
}

/// Products of long sums are kept as atoms, since multiplying them out grows exponentially.
constexpr size_t max_expanded_terms = 64;

constexpr size_t max_degree = 2 * limits::rank;

size_t degree_of(const Polynomial& sum) {
  size_t degree = 0;
  for (const Polynomial::Term& term : sum.terms()) degree = std::max(degree, term.atoms.size());
  return degree;
}

Polynomial expand(const Expr& expr) {
  if (is_unwieldy(expr)) return Polynomial(Polynomial::Term{{expr}, 1});
  switch (expr->op) {
    case Op::constant:
      return Polynomial(expr->integer);
    case Op::add:
      return expand(expr[0]) += expand(expr[1]);
    case Op::sub:
      return expand(expr[0]) += expand(expr[1]) * -1;
    case Op::neg:
      return expand(expr[0]) * -1;
    case Op::mul: {
      const Polynomial a = expand(expr[0]);
      const Polynomial b = expr[1] == expr[0] ? a : expand(expr[1]);
      if (a.terms().size() * b.terms().size() <= max_expanded_terms &&
          degree_of(a) + degree_of(b) <= max_degree)
        return a * b;
      break;
    }
    default:
      break;
  }
  return Polynomial(Polynomial::Term{{expr}, 1});
}

Expr product(const std::vector<Expr>& atoms, int64_t coefficient) {
  Expr result = atoms[0];
  for (size_t i = 1; i < atoms.size(); ++i) result = result * atoms[i];
  return coefficient == 1 ? result : result * coefficient;
}

}  // namespace

bool is_arithmetic(const Expr& expr) {
  return expr->dtype == DType::i64 && !is_unwieldy(expr) &&
         (expr->op == Op::add || expr->op == Op::sub || expr->op == Op::mul || expr->op == Op::neg);
}

Polynomial::Polynomial(const Expr& expr) : Polynomial(expand(expr)) {}

Polynomial::Polynomial(Term term) {
  std::ranges::sort(term.atoms, atom_before);
  add_term(std::move(term));
}

void Polynomial::add_term(Term term) {
  if (term.atoms.empty()) {
    constant_ = wrapping_add(constant_, term.coefficient);
    return;
  }
  const auto position = std::ranges::lower_bound(terms_, term, term_before);
  if (position != terms_.end() && position->atoms == term.atoms) {
    position->coefficient = wrapping_add(position->coefficient, term.coefficient);
    if (position->coefficient == 0) terms_.erase(position);
  } else if (term.coefficient != 0) {
    terms_.insert(position, std::move(term));
  }
}

Polynomial& Polynomial::operator+=(const Polynomial& other) {
  for (const Term& term : other.terms_) add_term(term);
  constant_ = wrapping_add(constant_, other.constant_);
  return *this;
}

Polynomial Polynomial::operator*(int64_t factor) const {
  Polynomial result(wrapping_mul(constant_, factor));
  for (const Term& term : terms_) {
    const int64_t coefficient = wrapping_mul(term.coefficient, factor);
    if (coefficient != 0) result.terms_.push_back({term.atoms, coefficient});
  }
  return result;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  if (other.is_constant()) return *this * other.constant_;
  Polynomial result = *this * other.constant_;
  if (constant_ != 0) result += other.without_constant() * constant_;
  for (const Term& a : terms_) {
    for (const Term& b : other.terms_) {
      Term term{{}, wrapping_mul(a.coefficient, b.coefficient)};
      term.atoms.reserve(a.atoms.size() + b.atoms.size());
      std::ranges::merge(a.atoms, b.atoms, std::back_inserter(term.atoms), atom_before);
      result.add_term(std::move(term));
    }
  }
  return result;
}

int64_t Polynomial::coefficient_of(const Expr& atom) const {
  for (const Term& term : terms_) {
    if (term.atoms.size() == 1 && term.atoms[0] == atom) return term.coefficient;
  }
  return 0;
}

Polynomial Polynomial::without_constant() const {
  Polynomial result = *this;
  result.constant_ = 0;
  return result;
}

Expr Polynomial::to_expr() const {
  std::optional<Expr> sum;
  for (const Term& term : terms_) {
    if (term.coefficient < 0) continue;
    const Expr next = product(term.atoms, term.coefficient);
    sum = sum ? *sum + next : next;
  }
  const bool constant_leads = !sum;
  Expr result = constant_leads ? Expr(constant_) : *sum;
  for (const Term& term : terms_) {
    if (term.coefficient > 0) continue;
    result = result - product(term.atoms, wrapping_mul(term.coefficient, -1));
  }
  if (constant_leads || constant_ == 0) return result;
  return constant_ > 0 ? result + constant_ : result - wrapping_mul(constant_, -1);
}

}  // namespace hone
