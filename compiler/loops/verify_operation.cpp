#include "compiler/loops/verify_operation.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "compiler/kernel/vector_expr.h"

namespace hone {
namespace {

/// Whether lowering is to have replaced it with plainer operations.
bool is_kernels_only(const Expr& expr) {
  const Op op = expr->op;
  if (op == Op::min || op == Op::max || op == Op::mod) return is_float(expr->dtype);
  if (op >= Op::exp && op <= Op::atanh) return op < Op::sin || op > Op::tan;
  return op == Op::load || op == Op::checked || op == Op::pow || op == Op::dot4;
}

/// An `f16` exists only between a conversion and its bits.
bool computes_in_half(const Expr& expr) {
  const bool converts = expr->op == Op::cast || expr->op == Op::bitcast;
  const auto is_barred = [&](const Expr& value) {
    return is_half(value->dtype) && (!converts || value->dtype != DType::f16);
  };
  return is_barred(expr) || std::ranges::any_of(expr->args, is_barred);
}

bool shuffle_fits(const Expr& expr) {
  if (std::ssize(expr->args) != 2 + expr->lanes) return false;
  const auto is_lane = [&](const Expr& pick) {
    const int64_t lane = pick.as_integer().value_or(-1);
    return lane >= 0 && lane < int64_t{2} * expr[0]->lanes;
  };
  return has_same_type(expr[0], expr[1]) && expr[0]->dtype == expr->dtype && expr[0]->lanes > 1 &&
         std::ranges::all_of(std::span(expr->args).subspan(2), is_lane);
}

bool operands_fit(const Expr& expr) {
  const size_t count = expr->args.size();
  const int lanes = expr->lanes;
  const auto is_like_result = [&](const Expr& arg) { return has_same_type(arg, expr); };
  if (is_comparison(expr->op)) {
    return count == 2 && has_same_type(expr[0], expr[1]) &&
           has_type(expr, DType::boolean, expr[0]->lanes);
  }
  if (is_unary(expr->op)) return count == 1 && is_like_result(expr[0]);
  if (is_binary(expr->op)) return count == 2 && std::ranges::all_of(expr->args, is_like_result);
  switch (expr->op) {
    case Op::constant:
      return count == 0 && lanes == 1;
    case Op::variable:
    case Op::lane_index:
      return count == 0;
    case Op::cast:
      return count == 1 && expr[0]->lanes == lanes;
    case Op::bitcast:
      return count == 1 &&
             expr[0]->lanes * byte_size(expr[0]->dtype) == lanes * byte_size(expr->dtype);
    case Op::select:
      return count == 3 && is_like_result(expr[1]) && is_like_result(expr[2]) &&
             (has_type(expr[0], DType::boolean) || has_type(expr[0], DType::boolean, lanes));
    case Op::fma:
      return count == 3 && is_float(expr->dtype) && std::ranges::all_of(expr->args, is_like_result);
    case Op::broadcast:
      return count == 1 && has_type(expr[0], expr->dtype);
    case Op::shuffle:
      return shuffle_fits(expr);
    case Op::read:
      return count == 3 && is_index_type(expr[0]) && has_type(expr[1], DType::boolean) &&
             (expr[2] == boolean(true) || has_type(expr[2], DType::boolean, lanes));
    case Op::gather:
      return count == 2 && is_index_type(expr[0], lanes) &&
             has_type(expr[1], DType::boolean, lanes);
    case Op::address:
      return count == 1 && is_index_type(expr[0]) && lanes == 1;
    default:  // Only LLVM knows what an intrinsic takes.
      return expr->op == Op::intrinsic;
  }
}

}  // namespace

std::optional<std::string> verify_operation(const Expr& expr) {
  if (is_kernels_only(expr))
    return fmt::format("loops have no `{}` of {}", to_string(expr->op), type_text(expr));
  if (computes_in_half(expr))
    return fmt::format("`{}` computes in a 16-bit float", to_string(expr->op));
  if (expr->lanes >= 1 && operands_fit(expr)) return std::nullopt;
  std::vector<std::string> operands;
  for (const Expr& arg : expr->args) operands.push_back(type_text(arg));
  return fmt::format("`{}` cannot make {} from ({})", to_string(expr->op), type_text(expr),
                     fmt::join(operands, ", "));
}

std::string type_text(const Expr& value) {
  const std::string_view name = to_string(value->dtype);
  return value->lanes == 1 ? std::string(name) : fmt::format("{}x{}", name, value->lanes);
}

bool has_type(const Expr& value, DType dtype, int lanes) {
  return value->dtype == dtype && value->lanes == lanes;
}

bool has_same_type(const Expr& a, const Expr& b) { return has_type(a, b->dtype, b->lanes); }

bool is_index_type(const Expr& value, int lanes) {
  return has_type(value, DType::i64, lanes) || has_type(value, DType::i32, lanes);
}

}  // namespace hone
