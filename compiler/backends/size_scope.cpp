#include "compiler/backends/size_scope.h"

#include <vector>

#include "compiler/kernel/text.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

using vm::SizeId;
using vm::SizeOp;

[[noreturn]] void refuse(const Expr& expr) {
  throw InputError("a size cannot be computed as {}; only integer arithmetic can", to_text(expr));
}

}  // namespace

int32_t SizeScope::declare(const std::string& name) {
  table_->variables.push_back(name);
  return names[name] = static_cast<int32_t>(table_->variables.size() - 1);
}

void SizeScope::declare_extents(const Shape& shape) {
  for (const Expr& extent : shape) {
    if (extent->op == Op::variable && !names.contains(extent->name)) declare(extent->name);
  }
}

SizeId SizeScope::node(SizeOp op, int64_t a, int64_t b) {
  const auto [entry, is_new] = ids_.try_emplace({op, a, b}, static_cast<SizeId>(ids_.size()));
  if (!is_new) return entry->second;
  table_->nodes.push_back(entry->first);
  const bool is_leaf = op == SizeOp::constant || op == SizeOp::variable;
  if (operations_.emplace_back(is_leaf ? 0 : 1 + operations_[a] + operations_[b]) >
      limits::size_operations)
    throw InputError("a size takes more than {} operations", limits::size_operations);
  return entry->second;
}

SizeId SizeScope::translate(const Expr& expr) {
  if (const auto value = expr.as_integer()) return constant(*value);
  if (expr->dtype != DType::i64 && expr->dtype != DType::boolean) refuse(expr);
  if (expr->op != Op::variable) return translate_operation(expr);
  if (!names.contains(expr->name)) {
    throw InputError("nothing gives the size {}: it must stand alone as an extent of an input",
                     expr->name);
  }
  return node(SizeOp::variable, names.at(expr->name));
}

SizeId SizeScope::translate_operation(const Expr& expr) {
  std::vector<SizeId> x;
  for (const Expr& arg : expr->args) x.push_back(translate(arg));
  const bool is_logic = expr->dtype == DType::boolean;
  static const std::map<Op, SizeOp> direct{
      {Op::add, SizeOp::add},  {Op::sub, SizeOp::sub}, {Op::mul, SizeOp::mul},
      {Op::div, SizeOp::div},  {Op::mod, SizeOp::mod}, {Op::trunc_div, SizeOp::trunc_div},
      {Op::min, SizeOp::min},  {Op::max, SizeOp::max}, {Op::equal, SizeOp::equal},
      {Op::less, SizeOp::less}};
  if (direct.contains(expr->op)) return node(direct.at(expr->op), x[0], x[1]);
  if (is_logic && expr->op == Op::bit_and) return node(SizeOp::min, x[0], x[1]);
  if (is_logic && expr->op == Op::bit_or) return node(SizeOp::max, x[0], x[1]);
  if (is_logic && expr->op == Op::bit_not) return negation(x[0]);
  if (expr->op == Op::not_equal || (is_logic && expr->op == Op::bit_xor)) {
    return negation(node(SizeOp::equal, x[0], x[1]));
  }
  switch (expr->op) {
    case Op::less_equal:
      return negation(node(SizeOp::less, x[1], x[0]));
    case Op::cast:
      return is_logic ? translate(not_equal(expr[0], 0)) : x[0];
    case Op::neg:
      return node(SizeOp::sub, constant(0), x[0]);
    case Op::abs:
      return translate(maximum(expr[0], -expr[0]));
    case Op::trunc_mod:
      return translate(select(equal(expr[1], 0), 0,
                              expr[0] - binary(Op::trunc_div, expr[0], expr[1]) * expr[1]));
    case Op::select:
      return node(SizeOp::add, node(SizeOp::mul, x[0], x[1]),
                  node(SizeOp::mul, negation(x[0]), x[2]));
    default:
      refuse(expr);
  }
}

vm::Type SizeScope::translate(const TensorType& type) {
  vm::Type translated{type.dtype, {}};
  for (const Expr& extent : type.shape) translated.shape.push_back(translate(extent));
  return translated;
}

}  // namespace hone
