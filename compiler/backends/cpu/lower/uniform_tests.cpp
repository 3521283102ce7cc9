#include "compiler/backends/cpu/lower/uniform_tests.h"

#include <algorithm>

#include "compiler/backends/cpu/lower/tile_evaluator.h"
#include "compiler/schedule/nest.h"
#include "compiler/schedule/ragged_tests.h"

namespace hone {
namespace {

/// Whether `bound` is the same at every point of the tile, and in every step of its reduction.
bool is_uniform(const Expr& bound, const Tile& tile, size_t stored_axes) {
  const std::set<std::string> used = variables_of(bound);
  for (size_t axis = 0; axis < tile.axes.size(); ++axis) {
    const bool moves = axis >= stored_axes || tile.size[axis] > 1 || tile.vector_axis == axis;
    if (moves && used.contains(tile.axes[axis])) return false;
  }
  return true;
}

Expr assuming(const Expr& test, const Expr& expr) {
  return rewrite(expr, [&](const Expr& node) {
    const Expr holds = boolean(true);
    if (node == test) return boolean(true);
    if (node->op == Op::select && node[0] == holds) return node[1];
    if (node->op != Op::bit_and || (node[0] != holds && node[1] != holds)) return node;
    return node[node[0] == holds ? 1 : 0];
  });
}

bool is_uniform_case(const Expr& value, const Tile& tile) {
  return value->op == Op::select && is_data_free(value[0]) &&
         is_uniform(value[0], tile, tile.axes.size());
}

void emit_cases(const Expr& value, const Tile& tile, LoopBuilder& builder,
                const std::function<void(const Expr&)>& emit) {
  if (!is_uniform_case(value, tile)) return emit(value);
  Bindings origin;
  for (size_t axis = 0; axis < tile.axes.size(); ++axis)
    origin.emplace(tile.axes[axis], tile.begin[axis]);
  builder.branch(
      substitute(value[0], origin), [&] { emit(assuming(value[0], value[1])); },
      [&] { emit_cases(assuming(~value[0], value[2]), tile, builder, emit); });
}

/// An empty reduction evaluates nothing, so the bound is read only if every span has a point.
Span cut_at(const Expr& bound, const Tile& tile, const Region& region, size_t axis,
            LoopBuilder& builder) {
  Expr has_points = boolean(true);
  for (const Span& span : region) has_points = has_points & less(0, span.extent);
  const Span& span = region[axis];
  const Expr extent = builder.new_register(0);
  builder.branch(has_points, [&] {
    const Expr end = TileEvaluator(tile, builder).value(bound, tile.points({}).front());
    builder.add({Assign{extent, minimum(maximum(end, span.begin) - span.begin, span.extent)}});
  });
  const Expr settled = builder.snapshot(extent);
  builder.assume(settled, {0, bounds_of(span.capacity).high});
  return {span.begin, settled, span.capacity};
}

}  // namespace

Expr stop_at_bounds(const Stage& stage, const Expr& term, const Tile& tile, Region& region,
                    LoopBuilder& builder) {
  Expr rest = term;
  for (const Expr& test : ragged_tests(stage, term)) {
    if (!is_uniform(test[1], tile, stage.axes.size())) continue;
    const auto axis =
        static_cast<size_t>(std::ranges::find(tile.axes, test[0]->name) - tile.axes.begin());
    region[axis] = cut_at(test[1], tile, region, axis, builder);
    rest = assuming(test, rest);
  }
  return rest;
}

void branch_on_cases(const Expr& value, const Tile& tile, LoopBuilder& builder,
                     const std::function<void(const Expr&)>& emit) {
  const bool is_chain = is_uniform_case(value, tile) && is_uniform_case(value[2], tile);
  is_chain ? emit_cases(value, tile, builder, emit) : emit(value);
}

}  // namespace hone
