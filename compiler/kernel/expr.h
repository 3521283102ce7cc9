#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/dtype.h"

namespace hone {

/// Operands have one type unless noted; nothing converts implicitly. Integer arithmetic wraps, and
/// integer division and remainder by zero give 0. `f16` and `bf16` values may be carried with more
/// precision until they are cast or stored.
enum class Op : uint8_t {
  constant,
  variable,  ///< An axis or a symbolic size; both are `i64` and never negative.
  load,      ///< An element of the tensor `name`, with one `i64` index for each dimension.
  cast,      ///< Float to integer truncates and saturates, and NaN gives 0. To `bool` is `!= 0`.
  bitcast,
  select,   ///< (condition, a, b). Only the chosen arm loads or checks, so it can guard an index.
  checked,  ///< (index, extent) gives the index; outside [0, extent) it fails the whole call.

  add,
  sub,
  mul,
  div,  ///< Rounds integers down.
  mod,  ///< Has the sign of the divisor.
  trunc_div,
  trunc_mod,  ///< Has the sign of the dividend, like C's `%` and `fmod`.
  min,        ///< `min` and `max` give NaN when either operand is NaN.
  max,
  pow,      ///< Floats only.
  bit_and,  ///< The bit operations are also the logic of `bool`. They evaluate both operands.
  bit_or,
  bit_xor,
  shift_left,  ///< Shift counts are taken modulo the width.
  shift_right,
  equal,
  not_equal,
  less,
  less_equal,

  neg,
  abs,
  bit_not,
  popcount,
  floor,  ///< From here to `atanh`, floats only.
  ceil,
  round,  ///< Halves go to the even neighbour.
  sqrt,
  exp,
  log,
  tanh,
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,

  /// The `i32` sum of the products of two words' bytes. Those of a `u32` are unsigned, and those of
  /// an `i32` signed.
  dot4,

  /// The terms of a reduction with several accumulators, of any types; see kernel/tuple.h. It is
  /// only ever the whole value of such a stage, and has the type of the stage's result.
  tuple,

  // Only the loop IR has these; vector_expr.h makes and describes them.
  fma,
  intrinsic,
  broadcast,
  lane_index,
  shuffle,
  read,
  gather,
  address,
};

/// The enumerator's spelling.
std::string_view to_string(Op op);

constexpr bool is_binary(Op op) { return op >= Op::add && op <= Op::less_equal; }
constexpr bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }
constexpr bool is_unary(Op op) { return op >= Op::neg && op <= Op::atanh; }

/// An immutable expression. Copies are cheap, and equality is structural.
class Expr {
 public:
  struct Node {
    Op op = Op::constant;
    DType dtype = DType::i64;
    int lanes = 1;        ///< Always 1 in a kernel.
    int64_t integer = 0;  ///< An integer or boolean constant, as `wrap_to` gives it.
    double real = 0;      ///< A float constant, already rounded to its type.
    std::string name;     ///< Of a variable or tensor.
    std::vector<Expr> args;

    // `Expr` fills these in.
    uint64_t hash = 0;  ///< The same on every machine.
    int depth = 0;      ///< Of a leaf, 0.
    /// With each shared part written out wherever it is used. It stops growing at `INT32_MAX`.
    int operations = 0;
  };

  /// An `i64` constant. Implicit, so that index arithmetic and shapes read naturally.
  Expr(int64_t value = 0);                   // NOLINT(google-explicit-constructor)
  Expr(int value) : Expr(int64_t{value}) {}  // NOLINT(google-explicit-constructor)
  Expr(double) = delete;

  /// Checks only `limits::expression_depth`. Prefer the functions below.
  explicit Expr(Node node);

  const Node* operator->() const { return node_.get(); }
  const Expr& operator[](size_t arg) const { return node_->args[arg]; }
  bool operator==(const Expr& other) const;

  /// The value of an integer or boolean constant.
  std::optional<int64_t> as_integer() const;

  /// The same operation on other operands of the same types.
  Expr with_args(std::vector<Expr> args) const;

 private:
  std::shared_ptr<const Node> node_;
};

struct ExprHash {
  size_t operator()(const Expr& expr) const { return expr->hash; }
};

// These build exactly the node asked for, and throw `InputError` when the types do not fit.

Expr integer_constant(DType dtype, int64_t value);  ///< Of any type, floats too.
Expr float_constant(DType dtype, double value);
Expr min_value(DType dtype);  ///< The lowest finite value.
Expr max_value(DType dtype);
Expr variable(std::string name);
Expr load(std::string tensor, DType dtype, std::vector<Expr> indices);
Expr cast(DType dtype, const Expr& value);  ///< `value` itself when it has that type.
Expr bitcast(DType dtype, const Expr& value);
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr checked(const Expr& index, const Expr& extent);
Expr dot4(const Expr& a, const Expr& b);
Expr unary(Op op, const Expr& value);
Expr binary(Op op, const Expr& a, const Expr& b);

inline Expr operator+(const Expr& a, const Expr& b) { return binary(Op::add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return binary(Op::sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return binary(Op::mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return binary(Op::div, a, b); }
inline Expr operator%(const Expr& a, const Expr& b) { return binary(Op::mod, a, b); }
inline Expr operator&(const Expr& a, const Expr& b) { return binary(Op::bit_and, a, b); }
inline Expr operator|(const Expr& a, const Expr& b) { return binary(Op::bit_or, a, b); }
inline Expr operator-(const Expr& a) { return unary(Op::neg, a); }
inline Expr operator~(const Expr& a) { return unary(Op::bit_not, a); }
inline Expr minimum(const Expr& a, const Expr& b) { return binary(Op::min, a, b); }
inline Expr maximum(const Expr& a, const Expr& b) { return binary(Op::max, a, b); }
inline Expr equal(const Expr& a, const Expr& b) { return binary(Op::equal, a, b); }
inline Expr not_equal(const Expr& a, const Expr& b) { return binary(Op::not_equal, a, b); }
inline Expr less(const Expr& a, const Expr& b) { return binary(Op::less, a, b); }
inline Expr less_equal(const Expr& a, const Expr& b) { return binary(Op::less_equal, a, b); }

// Traversals handle a shared subexpression once.

/// Calls `visitor` on every node, operands first.
void for_each_node(const Expr& expr, const std::function<void(const Expr&)>& visitor);

/// Rebuilds `expr` from the leaves up, replacing each node with what `rewriter` returns for it.
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rewriter);

using Bindings = std::map<std::string, Expr>;

/// Replaces the bound variables, all at once.
Expr substitute(const Expr& expr, const Bindings& bindings);

std::set<std::string> variables_of(const Expr& expr);

/// The distinct loads, in order of first use.
std::vector<Expr> loads_of(const Expr& expr);

}  // namespace hone
