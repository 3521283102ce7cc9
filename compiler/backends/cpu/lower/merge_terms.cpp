#include "compiler/backends/cpu/lower/merge_terms.h"

#include <algorithm>
#include <span>

#include "compiler/backends/cpu/lower/tile_evaluator.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/loops/lower/accumulation.h"

namespace hone {
namespace {

/// Whether `merged` is always the accumulator's value in one of the two tuples.
bool only_chooses(const Expr& merged, const Accumulator& accumulator) {
  if (merged == in_first(accumulator) || merged == in_second(accumulator)) return true;
  if (merged->op != Op::select && merged->op != Op::min && merged->op != Op::max) return false;
  return std::ranges::all_of(std::span(merged->args).last(2),
                             [&](const Expr& arg) { return only_chooses(arg, accumulator); });
}

bool rises(const Expr& term, const std::vector<Axis>& axes, std::span<const TilePoint> points) {
  const Expr& index = term->op == Op::cast && term->dtype == DType::i32 ? term[0] : term;
  if (index->dtype != DType::i64 || !is_data_free(index)) return false;
  const Interval bounds = bounds_of(index, ranges_of(axes));
  if (bounds.low < 0 || bounds.high > max_value(term->dtype)->integer) return false;
  const auto index_at = [&](const TilePoint& point) {
    Bindings moved;
    for (size_t axis = 0; axis < axes.size(); ++axis)
      moved.emplace(axes[axis].name, variable(axes[axis].name) + point.offsets[axis]);
    return substitute(index, moved);
  };
  const auto may_fall = [&](const TilePoint& a, const TilePoint& b) {
    return simplify(index_at(b) - index_at(a)).as_integer().value_or(-1) < 0;
  };
  return std::ranges::adjacent_find(points, may_fall) == points.end();
}

/// The nest's stage, with a combiner that serves only to merge earlier `points` with later ones.
/// Where a term rises from each point to the next, as arg-max's index does, the least of two is
/// known to be the first:
///
///     min(index[0], index[1])  ->  index[0]
Stage with_rising_terms(const Nest& nest, std::span<const TilePoint> points) {
  Stage stage = nest.stage;
  for (size_t n = 0; n < stage.tuple.accumulators.size(); ++n) {
    Accumulator& each = stage.tuple.accumulators[n];
    if (is_unwieldy(each.merged) || !only_chooses(each.merged, each) ||
        !rises(stage.value[n], nest.axes(), points)) {
      continue;
    }
    const Expr first = in_first(each);
    const Expr second = in_second(each);
    each.merged = rewrite(each.merged, [&](const Expr& node) {
      if (node == minimum(first, second)) return first;
      return node == maximum(first, second) ? second : node;
    });
  }
  return stage;
}

}  // namespace

void merge_terms(const Nest& nest, const Tuple& terms, const Tile& tile,
                 const std::vector<size_t>& stored_order, LoopBuilder& builder,
                 const std::function<void(const TilePoint&, const Tuple&)>& use) {
  std::vector<size_t> order = stored_order;
  for (size_t axis = order.size(); axis < tile.axes.size(); ++axis) order.push_back(axis);
  const std::vector<TilePoint> points = tile.points(order);
  const size_t each = points.size() / tile.points(stored_order).size();
  TileEvaluator evaluator(tile, builder);
  const auto live_lanes = [&](size_t point) {
    const bool reduces_lanes = tile.vector_axis && nest.is_reduced(*tile.vector_axis);
    return reduces_lanes ? evaluator.tail_mask(points[point], tile.lanes) : std::nullopt;
  };
  // Lanes past a tail hold the identity, which is in no order with the terms.
  const Stage stage =
      live_lanes(each - 1) ? nest.stage : with_rising_terms(nest, std::span(points).first(each));
  const Accumulation accumulation(stage, builder);
  const auto terms_at = [&](size_t point) {
    Tuple values = terms;
    for (Expr& value : values) value = evaluator.value(value, points[point]);
    const std::optional<Expr> live = live_lanes(point);
    return live ? accumulation.choose(*live, values, accumulation.identity()) : values;
  };
  for (size_t first = 0; first < points.size(); first += each)
    use(points[first], accumulation.merge_in_pairs(first, first + each, terms_at));
}

}  // namespace hone
