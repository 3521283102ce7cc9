#include "compiler/kernel/expr.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

constexpr auto op_names = std::to_array<std::string_view>(
    {"constant",    "variable", "load",      "cast",      "bitcast",    "select",     "checked",
     "add",         "sub",      "mul",       "div",       "mod",        "trunc_div",  "trunc_mod",
     "min",         "max",      "pow",       "bit_and",   "bit_or",     "bit_xor",    "shift_left",
     "shift_right", "equal",    "not_equal", "less",      "less_equal", "neg",        "abs",
     "bit_not",     "popcount", "floor",     "ceil",      "round",      "sqrt",       "exp",
     "log",         "tanh",     "erf",       "sin",       "cos",        "tan",        "asin",
     "acos",        "atan",     "sinh",      "cosh",      "asinh",      "acosh",      "atanh",
     "dot4",        "tuple",    "fma",       "intrinsic", "broadcast",  "lane_index", "shuffle",
     "read",        "gather",   "address"});
static_assert(op_names.size() == static_cast<size_t>(Op::address) + 1);

uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;  // 2^64 divided by the golden ratio.
  return hash ^ hash >> 29;
}

uint64_t hash_of(const Expr::Node& node) {
  uint64_t hash = mix(static_cast<uint64_t>(node.op) << 8 | static_cast<uint64_t>(node.dtype),
                      static_cast<uint64_t>(node.lanes) << 16);
  hash = mix(mix(hash, node.integer), std::bit_cast<uint64_t>(node.real));
  for (const char c : node.name) hash = mix(hash, static_cast<unsigned char>(c));
  for (const Expr& arg : node.args) hash = mix(hash, arg->hash);
  return hash;
}

bool accepts(Op op, DType dtype) {
  if (op == Op::pow || (op >= Op::floor && op <= Op::atanh)) return is_float(dtype);
  switch (op) {
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
    case Op::bit_not:
      return !is_float(dtype);
    case Op::shift_left:
    case Op::shift_right:
    case Op::popcount:
    case Op::trunc_div:
      return is_integer(dtype);
    default:
      return dtype != DType::boolean || is_comparison(op) || op == Op::min || op == Op::max;
  }
}

void require_accepted(Op op, DType dtype) {
  if (!accepts(op, dtype)) throw InputError("{} does not take {}", to_string(op), to_string(dtype));
}

void require_same_type(Op op, const Expr& a, const Expr& b) {
  if (a->lanes != b->lanes) {
    throw InputError("the operands of {} have {} and {} lanes; broadcast one of them",
                     to_string(op), a->lanes, b->lanes);
  }
  if (a->dtype != b->dtype) {
    throw InputError("the operands of {} are {} and {}; cast one of them", to_string(op),
                     to_string(a->dtype), to_string(b->dtype));
  }
}

void require_type(std::string_view role, const Expr& value, DType dtype) {
  if (value->dtype != dtype) {
    throw InputError("{} must be {}, not {}", role, to_string(dtype), to_string(value->dtype));
  }
}

Expr make(Op op, DType dtype, std::vector<Expr> args) {
  const int lanes = args.back()->lanes;
  return Expr({.op = op, .dtype = dtype, .lanes = lanes, .args = std::move(args)});
}

/// Once the expressions prove large, each pair of shared subexpressions is compared only once.
class Comparison {
 public:
  bool equal(const Expr::Node& a, const Expr::Node& b) {
    constexpr int small = 256;
    if (&a == &b) return true;
    if (a.hash != b.hash || a.op != b.op || a.dtype != b.dtype || a.lanes != b.lanes ||
        a.integer != b.integer ||
        std::bit_cast<uint64_t>(a.real) != std::bit_cast<uint64_t>(b.real) || a.name != b.name) {
      return false;
    }
    if (++visited_ > small && !compared_.emplace(&a, &b).second) return true;
    return std::ranges::equal(a.args, b.args, [&](const Expr& x, const Expr& y) {
      return equal(*x.operator->(), *y.operator->());
    });
  }

 private:
  int64_t visited_ = 0;
  std::set<std::pair<const Expr::Node*, const Expr::Node*>> compared_;
};

void visit_once(const Expr& expr, const std::function<void(const Expr&)>& visitor,
                std::unordered_set<const Expr::Node*>& seen) {
  if (!expr->args.empty() && !seen.insert(expr.operator->()).second) return;
  for (const Expr& arg : expr->args) visit_once(arg, visitor, seen);
  visitor(expr);
}

Expr rewrite_once(const Expr& expr, const std::function<Expr(const Expr&)>& rewriter,
                  std::unordered_map<Expr, Expr, ExprHash>& done) {
  if (expr->args.empty()) return rewriter(expr);
  if (const auto found = done.find(expr); found != done.end()) return found->second;
  std::vector<Expr> args;
  args.reserve(expr->args.size());
  for (const Expr& arg : expr->args) args.push_back(rewrite_once(arg, rewriter, done));
  return done.emplace(expr, rewriter(expr.with_args(std::move(args)))).first->second;
}

}  // namespace

std::string_view to_string(Op op) { return op_names.at(static_cast<size_t>(op)); }

Expr::Expr(int64_t value) : Expr(Node{.integer = value}) {}

Expr::Expr(Node node) {
  node.hash = hash_of(node);
  node.depth = 0;
  int64_t operations = node.args.empty() ? 0 : 1;
  for (const Expr& arg : node.args) {
    node.depth = std::max(node.depth, arg->depth + 1);
    operations += arg->operations;
  }
  node.operations = static_cast<int>(std::min<int64_t>(operations, INT32_MAX));
  if (node.depth > limits::expression_depth)
    throw InputError("an expression is more than {} operations deep", limits::expression_depth);
  node_ = std::make_shared<const Node>(std::move(node));
}

bool Expr::operator==(const Expr& other) const { return Comparison().equal(*node_, *other.node_); }

std::optional<int64_t> Expr::as_integer() const {
  if (node_->op != Op::constant || is_float(node_->dtype)) return std::nullopt;
  return node_->integer;
}

Expr Expr::with_args(std::vector<Expr> args) const {
  const Node& node = *node_;
  if (args == node.args) return *this;
  return Expr(
      {node.op, node.dtype, node.lanes, node.integer, node.real, node.name, std::move(args)});
}

Expr integer_constant(DType dtype, int64_t value) {
  if (is_float(dtype)) return float_constant(dtype, static_cast<double>(value));
  return Expr({.dtype = dtype, .integer = wrap_to(dtype, value)});
}

Expr float_constant(DType dtype, double value) {
  if (!is_float(dtype)) throw InputError("{} is no {} value", value, to_string(dtype));
  // One NaN, so that equal text means equal expressions.
  if (value != value) value = std::numeric_limits<double>::quiet_NaN();
  return Expr({.dtype = dtype, .real = round_to(dtype, value)});
}

Expr max_value(DType dtype) {
  if (dtype == DType::f64) return float_constant(dtype, std::numeric_limits<double>::max());
  if (dtype == DType::f32) return float_constant(dtype, std::numeric_limits<float>::max());
  if (is_float(dtype)) {
    const uint16_t infinity = encode_half(dtype, std::numeric_limits<double>::infinity());
    return float_constant(dtype, decode_half(dtype, infinity - 1));
  }
  if (!is_signed(dtype)) return integer_constant(dtype, -1);
  return integer_constant(dtype,
                          std::numeric_limits<int64_t>::max() >> (64 - 8 * byte_size(dtype)));
}

Expr min_value(DType dtype) {
  if (is_float(dtype)) return float_constant(dtype, -max_value(dtype)->real);
  return integer_constant(dtype, is_signed(dtype) ? ~max_value(dtype)->integer : 0);
}

Expr variable(std::string name) { return Expr({.op = Op::variable, .name = std::move(name)}); }

Expr load(std::string tensor, DType dtype, std::vector<Expr> indices) {
  for (const Expr& index : indices) require_type("an index", index, DType::i64);
  return Expr(
      {.op = Op::load, .dtype = dtype, .name = std::move(tensor), .args = std::move(indices)});
}

Expr cast(DType dtype, const Expr& value) {
  return value->dtype == dtype ? value : make(Op::cast, dtype, {value});
}

Expr bitcast(DType dtype, const Expr& value) {
  if (byte_size(dtype) != byte_size(value->dtype) || dtype == DType::boolean ||
      value->dtype == DType::boolean) {
    throw InputError("cannot bitcast {} to {}", to_string(value->dtype), to_string(dtype));
  }
  return value->dtype == dtype ? value : make(Op::bitcast, dtype, {value});
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  require_type("a condition", condition, DType::boolean);
  require_same_type(Op::select, if_true, if_false);
  return make(Op::select, if_true->dtype, {condition, if_true, if_false});
}

Expr checked(const Expr& index, const Expr& extent) {
  require_type("an index", index, DType::i64);
  require_type("an extent", extent, DType::i64);
  return make(Op::checked, DType::i64, {index, extent});
}

Expr dot4(const Expr& a, const Expr& b) {
  for (const DType dtype : {a->dtype, b->dtype}) {
    if (dtype != DType::u32 && dtype != DType::i32)
      throw InputError("dot4 takes u32 and i32, not {}", to_string(dtype));
  }
  return make(Op::dot4, DType::i32, {a, b});
}

Expr unary(Op op, const Expr& value) {
  HONE_CHECK(is_unary(op));
  require_accepted(op, value->dtype);
  return make(op, value->dtype, {value});
}

Expr binary(Op op, const Expr& a, const Expr& b) {
  HONE_CHECK(is_binary(op));
  require_same_type(op, a, b);
  require_accepted(op, a->dtype);
  return make(op, is_comparison(op) ? DType::boolean : a->dtype, {a, b});
}

void for_each_node(const Expr& expr, const std::function<void(const Expr&)>& visitor) {
  std::unordered_set<const Expr::Node*> seen;
  visit_once(expr, visitor, seen);
}

Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rewriter) {
  std::unordered_map<Expr, Expr, ExprHash> done;
  return rewrite_once(expr, rewriter, done);
}

Expr substitute(const Expr& expr, const Bindings& bindings) {
  return rewrite(expr, [&](const Expr& node) {
    if (node->op != Op::variable) return node;
    const auto found = bindings.find(node->name);
    return found == bindings.end() ? node : found->second;
  });
}

std::set<std::string> variables_of(const Expr& expr) {
  std::set<std::string> names;
  for_each_node(expr, [&](const Expr& node) {
    if (node->op == Op::variable) names.insert(node->name);
  });
  return names;
}

std::vector<Expr> loads_of(const Expr& expr) {
  std::vector<Expr> loads;
  std::unordered_set<Expr, ExprHash> seen;
  for_each_node(expr, [&](const Expr& node) {
    if (node->op == Op::load && seen.insert(node).second) loads.push_back(node);
  });
  return loads;
}

}  // namespace hone
