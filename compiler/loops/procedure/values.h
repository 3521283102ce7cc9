#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "compiler/loops/procedure/indices.h"

namespace hone::procedure {

/// Where a tensor that a procedure names is.
struct Array {
  std::string buffer;
  DType stored_as = DType::f32;
  Shape shape;
  Expr start = 0;  ///< A term.
  bool is_input = false;
};

using Arrays = std::map<std::string, Array>;

/// Lowers a procedure's expressions and assignments, for one phase. No access that it emits is out
/// of bounds: a CPU leaves at a failed check, and a GPU goes on without the access.
class Values {
 public:
  Values(LoopBuilder& builder, Arrays arrays, bool is_gpu)
      : builder_(builder),
        math_(builder),
        indices_(builder),
        arrays_(std::move(arrays)),
        is_gpu_(is_gpu) {}

  Indices& indices() { return indices_; }

  /// Values may be reused only within one statement.
  void begin_statement() { known_.clear(); }

  Expr value(const Expr& expr);
  /// For an integer or a condition that is no explicit vector.
  Expr term(const Expr& expr);

  void define(const std::string& name, const Expr& expr);
  void define_term(const std::string& name, const Expr& term) {
    define(name, Scalar{.term = term});
  }
  void define_register(const std::string& name, const Expr& reg) {
    define(name, Scalar{.reg = reg});
  }
  /// One without axes may stand for a scalar.
  void define_array(const std::string& name, Array array);
  const Array& array(const std::string& name) const { return arrays_.at(name); }

  /// Gives the name another meaning while `work` runs.
  void with_register(const std::string& name, const Expr& reg, const std::function<void()>& work);

  void assign(const Expr& place, const Expr& value);
  void fail_if(const Expr& condition);

  /// Runs `work` for the lanes where `mask` holds, of which there is at least one.
  void with_lanes(const Expr& mask, const std::function<void()>& work);

 private:
  /// It has one of the three.
  struct Scalar {
    std::optional<Expr> value;
    std::optional<Expr> term;
    std::optional<Expr> reg;
  };
  /// A scalar index with several lanes is a row.
  struct Place {
    const Array* array;
    Expr index;
    int lanes = 1;
    std::optional<Expr> guard;
  };

  void define(const std::string& name, Scalar scalar);
  Expr compute(const Expr& expr);
  Expr compute_vector(const Expr& expr);
  Expr choice(const Expr& expr);
  void within(const Expr& condition, bool holds, const std::function<void()>& work);
  std::optional<Expr> both(const std::optional<Expr>& a, const std::optional<Expr>& b) const;
  bool can_fail(const Expr& expr);

  // accesses.cpp
  Place locate(const Expr& access);
  Place locate_flat(const Expr& access);
  /// Returns the guard that a GPU then needs.
  std::optional<Expr> require(const std::optional<Expr>& outside);
  Expr read_at(const Expr& access);
  void write_at(const Expr& access, const Expr& value);

  LoopBuilder& builder_;
  Arithmetic math_;
  Indices indices_;
  Arrays arrays_;
  bool is_gpu_;
  std::map<std::string, Scalar> scalars_;
  std::optional<Expr> lanes_;  ///< Those that run the statement.
  std::optional<Expr> arm_;    ///< Where the selects around an expression lead to it.
  /// By `arm_`, and then by the expression.
  std::unordered_map<Expr, std::unordered_map<Expr, Expr, ExprHash>, ExprHash> known_;
  std::unordered_map<Expr, bool, ExprHash> can_fail_;
};

}  // namespace hone::procedure
