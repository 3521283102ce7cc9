#include "compiler/backends/cpu/lower/tile_evaluator.h"

#include <algorithm>

#include "compiler/kernel/polynomial.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

bool mentions(const Expr& expr, const Expr& name) {
  return expr == name ||
         std::ranges::any_of(expr->args, [&](const Expr& arg) { return mentions(arg, name); });
}

}  // namespace

TileEvaluator::TileEvaluator(const Tile& tile, LoopBuilder& builder, PointValues accumulator)
    : tile_(tile), builder_(builder), math_(builder), accumulator_(std::move(accumulator)) {
  if (tile.axes.size() > limits::stage_axes)
    throw InputError("a stage has {} axes; the limit is 64", tile.axes.size());
}

TileEvaluator::Dependence TileEvaluator::dependence(const Expr& expr) {
  if (const auto found = dependences_.find(expr.operator->()); found != dependences_.end()) {
    return found->second.second;
  }
  Dependence result{0, (expr->dtype == DType::i64 || expr->dtype == DType::boolean) &&
                           expr->op != Op::read && expr->op != Op::checked && !is_unwieldy(expr)};
  if (expr->op == Op::load) result = {~uint64_t{0}, false};
  if (expr->op == Op::variable) {
    const auto axis = std::ranges::find(tile_.axes, expr->name);
    if (axis != tile_.axes.end()) result.axes = uint64_t{1} << (axis - tile_.axes.begin());
  }
  for (const Expr& arg : expr->args) {
    const Dependence part = dependence(arg);
    result = {result.axes | part.axes, result.is_index && part.is_index};
  }
  dependences_.emplace(expr.operator->(), std::pair(expr, result));
  return result;
}

TileEvaluator::Key TileEvaluator::key_of(const Expr& expr, const TilePoint& point) {
  return {expr.operator->(), tile_.number_of(point, dependence(expr).axes)};
}

Expr TileEvaluator::value(const Expr& expr, const TilePoint& point) {
  if (expr->op == Op::constant) {
    return expr->dtype == register_type(expr->dtype) ? expr
                                                     : float_constant(DType::f32, expr->real);
  }
  const Key key = key_of(expr, point);
  if (const auto found = values_.find(key); found != values_.end()) return found->second;
  const Expr result =
      dependence(expr).is_index ? vectorize(index_at(expr, point)) : evaluate(expr, point);
  return values_.emplace(key, result).first->second;
}

Expr TileEvaluator::evaluate(const Expr& expr, const TilePoint& point) {
  switch (expr->op) {
    case Op::load:
      return accumulator_(point);
    case Op::read:
      return math_.from_storage(expr->dtype, load(expr, point));
    case Op::checked:
      return check_index(expr, point);
    case Op::cast:
      return math_.convert(expr->dtype, value(expr[0], point));
    case Op::bitcast: {
      const Expr stored = math_.to_storage(expr[0]->dtype, value(expr[0], point));
      return math_.from_storage(expr->dtype, math_.reinterpret(storage_type(expr->dtype), stored));
    }
    case Op::select: {
      const Expr condition = value(expr[0], point);
      if (const auto known = condition.as_integer()) return value(expr[*known != 0 ? 1 : 2], point);
      const Expr if_true = value(expr[1], point);
      return math_.choose(condition, if_true, value(expr[2], point));
    }
    default:
      break;
  }
  if (expr->op == Op::add && is_float(expr->dtype)) return evaluate_sum(expr, point);
  const Expr first = value(expr[0], point);
  return is_unary(expr->op) ? math_.apply(expr->op, first)
                            : math_.apply(expr->op, first, value(expr[1], point));
}

Expr TileEvaluator::evaluate_sum(const Expr& expr, const TilePoint& point) {
  const size_t side = expr[0]->op == Op::mul ? 0 : 1;
  const Expr& product = expr[side];
  const Expr addend = value(expr[1 - side], point);
  if (product->op != Op::mul) return math_.apply(Op::add, addend, value(product, point));
  const Expr factor = value(product[0], point);
  return math_.multiply_add(factor, value(product[1], point), addend);
}

Expr TileEvaluator::check_index(const Expr& expr, const TilePoint& point) {
  Expr index = value(expr[0], point);
  const Expr extent = math_.reinterpret(DType::u64, value(expr[1], point));
  Expr fails = math_.apply(Op::less_equal, extent, math_.reinterpret(DType::u64, index));
  fails = math_.apply(Op::bit_and, fails, value(expr[2], point));
  if (const auto live = fails->lanes > 1 ? tail_mask(point, tile_.lanes) : std::nullopt) {
    fails = math_.apply(Op::bit_and, fails, *live);
  }
  builder_.add({FailIf{fails}});
  return index;
}

Expr TileEvaluator::index_at(const Expr& index, const TilePoint& point) {
  const uint64_t used = dependence(index).axes;
  Bindings place;
  for (size_t axis = 0; axis < tile_.axes.size(); ++axis) {
    if ((used >> axis & 1) == 0) continue;
    const Expr first = tile_.begin[axis] + point.offsets[axis];
    place.emplace(tile_.axes[axis], point.lane_axis == axis ? first + lane_ : first);
  }
  // A range of one value would make the lane vanish, and with it the stride.
  builder_.assume(lane_, {0, std::max(tile_.lanes_at(point) - 1, 1)});
  return builder_.simplify(substitute(index, place));
}

std::optional<TileEvaluator::Address> TileEvaluator::split_lanes(const Expr& index) const {
  if (!mentions(index, lane_)) return Address{index, 0};
  const Polynomial sum(index);
  const int64_t stride = sum.coefficient_of(lane_);
  const Expr first = (sum - Polynomial(lane_) * stride).to_expr();
  if (mentions(first, lane_)) return std::nullopt;
  return Address{first, stride};
}

Expr TileEvaluator::vectorize(const Expr& index) {
  if (!mentions(index, lane_)) return builder_.bind(index);
  if (index == lane_) return lane_index(DType::i64, tile_.lanes);
  if (is_comparison(index->op) && index[0]->dtype == DType::i64) {
    // Masks for borders are compared in 32 bits, which takes half the registers.
    constexpr int64_t reach = 1 << 30;
    const std::optional<Address> gap = split_lanes(builder_.simplify(index[0] - index[1]));
    if (gap && std::abs(gap->stride) < reach / tile_.lanes) {
      const Expr limit = builder_.simplify(minimum(maximum(-gap->first, -reach), reach));
      const Expr steps = math_.apply(Op::mul, lane_index(DType::i32, tile_.lanes),
                                     integer_constant(DType::i32, gap->stride));
      return math_.apply(index->op, steps, math_.convert(DType::i32, limit));
    }
  }
  std::vector<Expr> args;
  for (const Expr& arg : index->args) args.push_back(vectorize(arg));
  if (index->op == Op::select) return math_.choose(args[0], args[1], args[2]);
  if (index->op == Op::cast) return math_.convert(index->dtype, args[0]);
  return is_unary(index->op) ? math_.apply(index->op, args[0])
                             : math_.apply(index->op, args[0], args[1]);
}

std::optional<Expr> TileEvaluator::tail_mask(const TilePoint& point, int lanes) {
  if (!point.lane_axis || (!tile_.live_lanes && tile_.lanes_at(point) == lanes))
    return std::nullopt;
  const Expr count =
      builder_.simplify(cast(DType::i32, tile_.live_lanes.value_or(tile_.lanes_at(point))));
  return math_.apply(Op::less, lane_index(DType::i32, lanes), count);
}

}  // namespace hone
