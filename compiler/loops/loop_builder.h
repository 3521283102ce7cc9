#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/simplify.h"
#include "compiler/loops/loop_ir.h"

namespace hone {

class LoopBuilder;

/// `sum` plus the `dot4` of two words. All three have the same lanes, and the words are `u32`.
struct ByteDot {
  Expr sum;
  std::array<Expr, 2> words;
  std::array<DType, 2> types;   ///< Of their bytes.
  bool first_is_small = false;  ///< Its bytes are under 128, and so of either type.
};

/// What the arithmetic may count on. The defaults are a GPU's.
struct Instructions {
  bool has_fma = true;       ///< `fma` rounds once.
  bool has_rounding = true;  ///< `floor`, `ceil` and `round` of vectors.
  bool has_library = false;  ///< `sin`, `cos`, `tan` and the `trunc_mod` of floats, however slowly.
  bool has_f64 = true;
  int scaled_bytes = 0;  ///< The size of the float vectors that `shift_left` takes, if any.
  /// By the device's own instruction, if it has one for those types and lanes.
  std::function<std::optional<Expr>(const ByteDot&, LoopBuilder&)> add_byte_dot;
  /// The bits of `bf16`s, likewise. It may give zero for a subnormal number.
  std::function<std::optional<Expr>(const Expr&)> round_to_bf16;
};

/// Appends statements to a body, naming each distinct value once and remembering the range of each
/// index variable. The names that it makes hold a dot, so no kernel has them.
class LoopBuilder {
 public:
  explicit LoopBuilder(Instructions instructions) : instructions_(std::move(instructions)) {}

  const Instructions& instructions() const { return instructions_; }

  /// A variable that holds `value`; the same one for an equal value in scope. `value` must not
  /// mention a register.
  Expr bind(const Expr& value);

  /// Like `bind`, for an `i64` that is known to lie in `range`.
  Expr bind_index(const Expr& value, Interval range);

  /// Like `bind`, adding the terms of outer loops first, so that inner loops need not repeat them.
  Expr bind_sum(const Polynomial& sum);

  /// Like `bind_sum`, but also names each quotient, remainder and minimum. A product of symbolic
  /// sizes repeats them in every term once it is multiplied out, and OpenCL C would spell out each.
  Expr bind_sum_and_quotients(const Polynomial& sum);

  Expr new_register(const Expr& initial);

  /// A register's present value.
  Expr snapshot(const Expr& reg);

  /// A variable of the same type as `like`, which the caller defines.
  Expr new_variable(const std::string& hint, const Expr& like);

  /// An `i64` variable in `range` that the caller defines.
  Expr new_index(const std::string& hint, Interval range);

  void add(Statement statement) { scopes_.back().body.push_back(std::move(statement)); }

  /// Runs `body` for counters from 0 to `count` - 1, with no loop when `count` is at most 1.
  void loop(const std::string& hint, const Expr& count,
            const std::function<void(const Expr&)>& body, bool double_buffers = false);

  /// Emits only the arm that is taken when the ranges settle the `condition` on indices.
  void branch(
      const Expr& condition, const std::function<void()>& then,
      const std::function<void()>& otherwise = [] {});

  /// The statements that `emit` adds.
  Body collect(const std::function<void()>& emit);

  Expr simplify(const Expr& index) const { return hone::simplify(index, ranges_); }
  Interval bounds(const Expr& index) const { return bounds_of(index, ranges_); }
  void assume(const Expr& variable, Interval range) { ranges_[variable->name] = range; }

 private:
  struct Scope {
    Body body;
    std::unordered_map<Expr, Expr, ExprHash> bound;
  };

  size_t newest_in(const Expr& expr) const;
  Expr oldest_first(const Polynomial& sum) const;

  Instructions instructions_;
  std::vector<Scope> scopes_;
  Ranges ranges_;
  std::unordered_map<std::string, size_t> ages_;  ///< The order in which variables were made.
};

}  // namespace hone
