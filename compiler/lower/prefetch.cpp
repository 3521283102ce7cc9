#include "compiler/lower/prefetch.h"

#include <cmath>

#include "compiler/kernel/polynomial.h"

namespace hone {

std::optional<Lookahead> start_lookahead(const Nest& nest, const NestPlan& plan, const Expr& access,
                                         const Layout& layout, size_t depth, const Region& region,
                                         LoopBuilder& builder) {
  // With no reuse there is no block to wait for, and this much hides memory's latency.
  constexpr int64_t streaming_distance = 4096;
  const std::vector<Axis> axes = nest.axes();
  const std::set<std::string> used = variables_of(access);
  std::vector<bool> moves_with;
  moves_with.reserve(axes.size());
  for (const Axis& axis : axes) moves_with.push_back(used.contains(axis.name));
  const auto reuses = [&](size_t loop) { return !moves_with[plan.loops[loop].axis]; };
  size_t end = plan.register_depth;
  while (end > plan.parallel_loops && !reuses(end - 1)) --end;
  size_t begin = end;
  while (begin > plan.parallel_loops && reuses(begin - 1)) --begin;
  if (depth != (begin == end ? plan.register_depth : begin)) return std::nullopt;

  int64_t passes = 1;
  int64_t block_bytes = byte_size(access->dtype);
  Bindings start;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    start.emplace(axes[axis].name, region[axis].begin);
    // A symbolic extent is taken to be a few tiles long.
    const int64_t extent = region[axis].capacity.as_integer().value_or(8 * plan.tile[axis]);
    if (moves_with[axis]) {
      block_bytes *= extent;
    } else {
      passes *= std::max<int64_t>(ceil_div(extent, plan.tile[axis]), 1);
    }
  }
  const Expr here = substitute(layout.flat_index(access->args), start) * byte_size(access->dtype);
  const Expr cursor = builder.new_register(
      builder.simplify(here + (passes > 1 ? block_bytes : streaming_distance)));
  return Lookahead{access->name, cursor, moves_with,
                   static_cast<double>(byte_size(access->dtype)) / static_cast<double>(passes)};
}

void advance(const Lookahead& lookahead, const Tile& tile, LoopBuilder& builder) {
  constexpr int64_t line_bytes = 64;
  double share = lookahead.bytes_per_element;
  for (size_t axis = 0; axis < tile.size.size(); ++axis) {
    if (lookahead.moves_with[axis]) share *= static_cast<double>(tile.size[axis]);
  }
  const auto bytes = static_cast<int64_t>(std::ceil(share));
  const Expr cursor = builder.snapshot(lookahead.cursor);
  for (int64_t offset = 0; offset < bytes; offset += line_bytes) {
    builder.add({Prefetch{lookahead.buffer, cursor + offset}});
  }
  builder.add({Assign{lookahead.cursor, cursor + bytes}});
}

}  // namespace hone
