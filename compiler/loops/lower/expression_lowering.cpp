#include "compiler/loops/lower/expression_lowering.h"

#include <algorithm>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/math/byte_dot.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone {

ExpressionLowering::ExpressionLowering(LoopBuilder& builder, std::vector<std::string> axes,
                                       std::vector<int64_t> sizes, PointValues accumulator)
    : builder_(builder),
      math_(builder),
      axes_(std::move(axes)),
      sizes_(std::move(sizes)),
      accumulator_(std::move(accumulator)) {
  if (axes_.size() > limits::stage_axes)
    throw InputError("a stage has {} axes; the limit is 64", axes_.size());
}

const ExpressionLowering::Dependence& ExpressionLowering::dependence(const Expr& expr) {
  if (const auto found = dependences_.find(expr); found != dependences_.end()) return found->second;
  Dependence result{0, (expr->dtype == DType::i64 || expr->dtype == DType::boolean) &&
                           expr->op != Op::read && expr->op != Op::checked && !is_unwieldy(expr)};
  if (expr->op == Op::load) result = {~uint64_t{0}, false};
  if (expr->op == Op::variable) {
    const auto axis = std::ranges::find(axes_, expr->name);
    if (axis != axes_.end()) result.axes = uint64_t{1} << (axis - axes_.begin());
  }
  for (const Expr& arg : expr->args) {
    const Dependence& part = dependence(arg);
    result = {result.axes | part.axes, result.is_index && part.is_index};
  }
  return dependences_.emplace(expr, result).first->second;
}

ExpressionLowering::Key ExpressionLowering::key_of(const Expr& expr, const TilePoint& point) {
  const Dependence& varying = dependence(expr);
  int64_t number = 0;
  int64_t lane_code = 0;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if ((varying.axes >> axis & 1) == 0) continue;
    number = number * sizes_[axis] + point.offsets[axis];
    if (point.lane_axis == axis) lane_code = static_cast<int64_t>(axis) + 1;
  }
  return {&varying, number * (std::ssize(axes_) + 1) + lane_code};
}

Expr ExpressionLowering::value(const Expr& expr, const TilePoint& point) {
  return values_at(expr, {&point}).front();
}

std::vector<Expr> ExpressionLowering::values_at(const Expr& expr, const Points& points) {
  if (expr->op == Op::constant) {
    const Expr widened = is_half(expr->dtype) ? float_constant(DType::f32, expr->real) : expr;
    return std::vector(points.size(), widened);
  }
  std::vector<const Expr*> entries;
  std::vector<Expr*> unfilled;
  Points missing;
  for (const TilePoint* point : points) {
    const auto [entry, is_new] = values_.try_emplace(key_of(expr, *point), expr);
    entries.push_back(&entry->second);
    if (!is_new) continue;
    unfilled.push_back(&entry->second);
    missing.push_back(point);
  }
  if (!missing.empty()) {
    const std::vector<Expr> lowered = lower(expr, missing);
    for (size_t i = 0; i < missing.size(); ++i) *unfilled[i] = builder_.bind(lowered[i]);
  }
  std::vector<Expr> values;
  for (const Expr* entry : entries) values.push_back(*entry);
  return values;
}

std::vector<Expr> ExpressionLowering::lower(const Expr& expr, const Points& points) {
  if (expr->op == Op::load || dependence(expr).is_index) {
    std::vector<Expr> values;
    for (const TilePoint* point : points)
      values.push_back(expr->op == Op::load ? accumulator_(*point) : lower_index(expr, *point));
    return values;
  }
  if (expr->op == Op::read) return lower_read(expr, points);
  if (expr->op == Op::checked) return lower_check(expr, points);
  if (expr->op == Op::select) return lower_select(expr, points);
  if (expr->op == Op::dot4) return lower_dot(expr, integer_constant(DType::i32, 0), points);
  if (expr->op == Op::add && expr[1]->op == Op::dot4) return lower_dot(expr[1], expr[0], points);
  if (expr->op == Op::add && is_float(expr->dtype)) {
    if (expr[0]->op == Op::mul) return lower_multiply_add(expr[0], expr[1], points);
    if (expr[1]->op == Op::mul) return lower_multiply_add(expr[1], expr[0], points);
  }
  return lower_operation(expr, points);
}

std::vector<Expr> ExpressionLowering::lower_operation(const Expr& expr, const Points& points) {
  std::vector<std::vector<Expr>> operands(points.size());
  for (const Expr& arg : expr->args) {
    const std::vector<Expr> values = values_at(arg, points);
    for (size_t i = 0; i < points.size(); ++i) operands[i].push_back(values[i]);
  }
  std::vector<Expr> results;
  for (const std::vector<Expr>& own : operands) results.push_back(apply(expr, own));
  return results;
}

Expr ExpressionLowering::apply(const Expr& operation, std::span<const Expr> operands) const {
  const DType dtype = operation->dtype;
  switch (operation->op) {
    case Op::cast:
      return math_.convert(dtype, operands[0]);
    case Op::bitcast: {
      const Expr stored = math_.to_storage(operation[0]->dtype, operands[0]);
      return math_.from_storage(dtype, math_.reinterpret(storage_type(dtype), stored));
    }
    case Op::select:
      return math_.choose(operands[0], operands[1], operands[2]);
    default:
      return is_unary(operation->op) ? math_.apply(operation->op, operands[0])
                                     : math_.apply(operation->op, operands[0], operands[1]);
  }
}

/// An arm is lowered only at the points that may take it.
std::vector<Expr> ExpressionLowering::lower_select(const Expr& expr, const Points& points) {
  const std::vector<Expr> conditions = values_at(expr[0], points);
  const auto arm = [&](bool holds) -> const Expr& { return expr[holds ? 1 : 2]; };
  for (const bool holds : {true, false}) {
    Points takers;
    for (size_t i = 0; i < points.size(); ++i) {
      if (conditions[i] != boolean(!holds)) takers.push_back(points[i]);
    }
    values_at(arm(holds), takers);
  }
  std::vector<Expr> results;
  for (size_t i = 0; i < points.size(); ++i) {
    const auto taken = [&](bool holds) { return value(arm(holds), *points[i]); };
    const std::optional<int64_t> known = conditions[i].as_integer();
    results.push_back(known ? taken(*known != 0)
                            : math_.choose(conditions[i], taken(true), taken(false)));
  }
  return results;
}

/// The addend comes first, so that a chain of sums holds one product's factors at a time.
std::vector<Expr> ExpressionLowering::lower_multiply_add(const Expr& product, const Expr& addend,
                                                         const Points& points) {
  std::vector<Expr> sums = values_at(addend, points);
  const std::vector<Expr> left = values_at(product[0], points);
  const std::vector<Expr> right = values_at(product[1], points);
  for (size_t i = 0; i < points.size(); ++i)
    sums[i] = math_.multiply_add(left[i], right[i], sums[i]);
  return sums;
}

std::vector<Expr> ExpressionLowering::lower_dot(const Expr& dot, const Expr& addend,
                                                const Points& points) {
  std::vector<Expr> sums = values_at(addend, points);
  values_at(dot[0], points);
  for (size_t i = 0; i < points.size(); ++i) {
    const Expr first = value(dot[0], *points[i]);
    sums[i] = add_dot4(builder_, dot, first, value(dot[1], *points[i]), sums[i]);
  }
  return sums;
}

/// Compared without a sign, a negative index is past every extent.
std::vector<Expr> ExpressionLowering::lower_check(const Expr& expr, const Points& points) {
  std::vector<Expr> indices = values_at(expr[0], points);
  const std::vector<Expr> extents = values_at(expr[1], points);
  std::vector<Expr> outside;
  for (size_t i = 0; i < points.size(); ++i) {
    const Expr extent = math_.reinterpret(DType::u64, extents[i]);
    outside.push_back(
        math_.apply(Op::less_equal, extent, math_.reinterpret(DType::u64, indices[i])));
  }
  const std::vector<Expr> reached = values_at(expr[2], points);
  for (size_t i = 0; i < points.size(); ++i) {
    const Expr fails = math_.apply(Op::bit_and, outside[i], reached[i]);
    const std::optional<Expr> live = fails->lanes > 1 ? live_lanes(*points[i]) : std::nullopt;
    builder_.add({FailIf{live ? math_.apply(Op::bit_and, fails, *live) : fails}});
  }
  return indices;
}

}  // namespace hone
