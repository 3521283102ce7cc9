#include "compiler/backends/cpu/lower/in_order.h"

#include "compiler/backends/cpu/lower/lane_walk.h"
#include "compiler/backends/cpu/lower/tile_evaluator.h"

namespace hone {
namespace {

Tile scalar_tile(const std::vector<Axis>& axes) {
  Tile tile{.begin = std::vector<Expr>(axes.size(), 0),
            .size = std::vector<int64_t>(axes.size(), 1)};
  for (const Axis& axis : axes) tile.axes.push_back(axis.name);
  return tile;
}

}  // namespace

void emit_scan_of_line(const Stage& stage, const Region& region, const Layouts& layouts,
                       LoopBuilder& builder) {
  const DType dtype = stage.value->dtype;
  const Expr term = flatten_loads(stage.value, stage.axes, layouts);
  const Expr destination =
      flatten_loads(load(stage.name, dtype, variables_for(stage.axes)), stage.axes, layouts);
  Tile tile = scalar_tile(stage.axes);
  for (size_t axis = 0; axis < region.size(); ++axis) tile.begin[axis] = region[axis].begin;
  const Expr running = builder.new_register(identity_of(stage.combiner, dtype));
  const Axis& line = stage.axes[stage.scan_axis];
  builder.loop(line.name, line.extent, [&](const Expr& counter) {
    tile.begin[stage.scan_axis] = counter;
    TileEvaluator evaluator(tile, builder);
    evaluator.store(destination, tile.points({}), [&](const TilePoint& point) {
      const Expr next = evaluator.value(term, point);
      Expr total = Arithmetic(builder).combine(stage.combiner, builder.snapshot(running), next);
      builder.add({Assign{running, total}});
      return total;
    });
  });
}

void emit_updates(const Stage& stage, int lanes, const Layouts& layouts, LoopBuilder& builder) {
  const std::vector<Axis>& axes = stage.inner_axes;
  const Expr element = load(stage.name, stage.value->dtype, stage.positions);
  const Expr destination = flatten_loads(element, axes, layouts);
  const Expr updated = flatten_loads(combine(stage.combiner, element, stage.update), axes, layouts);
  Tile tile = scalar_tile(axes);
  if (lanes > 1 && !axes.empty() && is_consecutive_along(destination[0], axes.back().name)) {
    tile.vector_axis = axes.size() - 1;
    tile.size.back() = tile.lanes = lanes;
  }
  const std::function<void(size_t)> nest_loops = [&](size_t axis) {
    if (axis == axes.size()) {
      TileEvaluator evaluator(tile, builder);
      evaluator.store(destination, tile.points({}),
                      [&](const TilePoint& point) { return evaluator.value(updated, point); });
      return;
    }
    const auto& [name, extent] = axes[axis];
    const int64_t step = tile.size[axis];
    builder.loop(name, extent / step, [&](const Expr& counter) {
      tile.begin[axis] = counter * step;
      nest_loops(axis + 1);
    });
    if (step == 1) return;
    builder.branch(less(0, extent % step), [&] {
      tile.begin[axis] = builder.simplify(extent / step * step);
      tile.live_lanes = builder.simplify(extent % step);
      nest_loops(axis + 1);
      tile.live_lanes.reset();
    });
  };
  nest_loops(0);
}

}  // namespace hone
