#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/loops/math/arithmetic.h"

namespace hone::procedure {

/// What is known of a procedure's integers at one point of its lowering.
///
/// They are kept as *terms*: arithmetic on sizes, on counters that start from 0, and on unknowns,
/// which stand for values from data. A term can be reasoned about, and emitted at any later point.
class Indices {
 public:
  explicit Indices(LoopBuilder& builder) : builder_(builder), math_(builder) {}

  /// The term for a value of the loop IR, which may be a vector.
  Expr unknown(const Expr& value);

  /// Opens a loop of `count` iterations, and gives its counter's term. If `gathers_checks`, its
  /// simple checks are left for `close_loop`.
  Expr open_loop(const Expr& count, bool gathers_checks);
  /// Sets what the counter is in the code that follows: its first lane, if it has several.
  void place(const Expr& counter, const Expr& first, int lanes = 1);
  /// Whether one of the checks that were left would fail, unless none can.
  std::optional<Expr> close_loop();

  /// Runs `work` for the points where the term `condition` holds.
  void assuming(const Expr& condition, const std::function<void()>& work);

  /// Whether the index is out of range, unless that is disproved or left for the loop.
  std::optional<Expr> outside(const Expr& index, const Expr& extent);

  /// Of the vector loop that is open, or else 1.
  int lanes() const;
  /// Whether the term differs from lane to lane.
  bool varies(const Expr& term) const;
  /// Whether its lanes count up by one.
  bool is_row(const Expr& term) const;

  Expr emit(const Expr& term);
  /// Its first lane, with a constant apart that the address mode can add.
  Expr emit_address(const Expr& term);

 private:
  struct Leaf {
    Expr value;
    int lanes = 1;
    size_t depth = 0;  ///< No more than so many loops were open when it got its value.
  };
  struct Loop {
    Axis axis;
    size_t facts = 0;  ///< How many held when it opened.
    bool gathers_checks = false;
    std::vector<std::pair<Expr, Expr>> checks;
  };

  bool any_leaf(const Expr& term, const std::function<bool(const Leaf&)>& holds) const;
  Expr with_values(const Expr& term) const;
  bool is_proved(const Expr& index, const Expr& extent) const;
  bool leave_for_loop(const Expr& index, const Expr& extent);
  std::optional<Expr> check_now(const Expr& index, const Expr& extent);

  LoopBuilder& builder_;
  Arithmetic math_;
  std::map<std::string, Leaf> leaves_;
  std::vector<Loop> loops_;
  std::vector<Expr> facts_;
};

}  // namespace hone::procedure
