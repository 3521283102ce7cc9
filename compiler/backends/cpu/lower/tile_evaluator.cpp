#include "compiler/backends/cpu/lower/tile_evaluator.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

bool mentions(const Expr& expr, const Expr& name) {
  return expr == name ||
         std::ranges::any_of(expr->args, [&](const Expr& arg) { return mentions(arg, name); });
}

}  // namespace

TileEvaluator::TileEvaluator(const Tile& tile, LoopBuilder& builder, PointValues accumulator)
    : ExpressionLowering(builder, tile.axes, tile.size, std::move(accumulator)), tile_(tile) {}

Expr TileEvaluator::lower_index(const Expr& index, const TilePoint& point) {
  return vectorize(index_at(index, point));
}

std::vector<Expr> TileEvaluator::lower_read(const Expr& access, const Points& points) {
  std::vector<Expr> values;
  for (const TilePoint* point : points)
    values.push_back(math_.from_storage(access->dtype, load(access, *point)));
  return values;
}

Expr TileEvaluator::value_to_store(const Expr& expr, const TilePoint& point, bool may_flush) {
  const DType dtype = expr->dtype;
  if (!is_half(dtype)) return value(expr, point);
  if (expr->op == Op::read) return load(expr, point);
  if (expr->op == Op::select && !is_unwieldy(expr)) {
    const Expr condition = value(expr[0], point);
    const auto arm = [&](bool holds) {
      return value_to_store(expr[holds ? 1 : 2], point, may_flush);
    };
    if (const std::optional<int64_t> known = condition.as_integer()) return arm(*known != 0);
    const Expr if_true = arm(true);
    return math_.choose(condition, if_true, arm(false));
  }
  const bool rounds = expr->op == Op::cast && expr[0]->dtype == DType::f32;
  const Expr wide = value(rounds ? expr[0] : expr, point);
  const std::optional<Expr> bits = may_flush && dtype == DType::bf16
                                       ? builder_.instructions().round_to_bf16(wide)
                                       : std::nullopt;
  return bits ? builder_.bind(*bits) : math_.to_storage(dtype, wide);
}

std::optional<Expr> TileEvaluator::live_lanes(const TilePoint& point) {
  return tail_mask(point, tile_.lanes);
}

Expr TileEvaluator::index_at(const Expr& index, const TilePoint& point) {
  const uint64_t used = dependence(index).axes;
  Bindings positions;
  for (size_t axis = 0; axis < tile_.axes.size(); ++axis) {
    if ((used >> axis & 1) == 0) continue;
    const Expr first = tile_.begin[axis] + point.offsets[axis];
    positions.emplace(tile_.axes[axis], point.lane_axis == axis ? first + lane_ : first);
  }
  // A range of one value would make the lane vanish, and with it the stride.
  builder_.assume(lane_, {0, std::max(tile_.lanes_at(point) - 1, 1)});
  return builder_.simplify(substitute(index, positions));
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
  return apply(index, args);
}

std::optional<Expr> TileEvaluator::tail_mask(const TilePoint& point, int lanes) {
  if (!point.lane_axis || (!tile_.live_lanes && tile_.lanes_at(point) == lanes))
    return std::nullopt;
  const Expr count =
      builder_.simplify(cast(DType::i32, tile_.live_lanes.value_or(tile_.lanes_at(point))));
  return math_.apply(Op::less, lane_index(DType::i32, lanes), count);
}

}  // namespace hone
