#include "compiler/backends/cpu/space/simple_loops.h"

#include <algorithm>

#include "compiler/backends/cpu/space/loop_list.h"

namespace hone::cpu {
namespace {

/// The cheapest of: `base` in scalars; one vector along any axis; and, if `may_transpose`, a square
/// block of vectors along two.
RegisterTile cheapest_tile(const Profile& profile, const RegisterTile& base, bool may_transpose,
                           const Target& target) {
  RegisterTile best = base;
  double least = core_cost(profile, best, profile.extents, 0, target).total();
  const auto consider = [&](const RegisterTile& tile) {
    const double cost = core_cost(profile, tile, profile.extents, 0, target).total();
    if (cost < least) std::tie(least, best) = std::pair(cost, tile);
  };
  std::vector<size_t> axes = long_axes(profile, 0, profile.extents.size());
  std::erase_if(axes,
                [&](size_t axis) { return base.sizes[axis] > 1 || profile.scanned_axis == axis; });
  const auto up_to = [&](size_t axis, int64_t size) {
    return has(profile.symbolic, axis) ? size : std::min(size, profile.extents[axis]);
  };
  for (const size_t axis : axes) {
    RegisterTile tile{base.sizes, axis, lanes_for(profile, axis, target)};
    tile.sizes[axis] = up_to(axis, tile.lanes);
    consider(tile);
    for (const size_t other : axes) {
      const auto crosses = [&](const Access& access) {
        return access.strides[other] == 1 && has(access.axes, axis);
      };
      if (!may_transpose || base.points() > 1 || other == axis ||
          std::ranges::none_of(profile.accesses, crosses))
        continue;
      RegisterTile block = tile;
      block.sizes[other] = up_to(other, std::min(tile.lanes, 16));
      consider(block);
    }
  }
  return best;
}

/// One vector at a time, a long sum waits for each addition, and gathers its operands for every
/// term. In a large product, that makes checking take longer than tuning. So a few rows share them.
RegisterTile with_rows(const Profile& profile, const RegisterTile& one_row, const Target& target) {
  constexpr double least_points = 1 << 24;
  constexpr int64_t rows = 8;
  if (!profile.product || profile.points() < least_points) return one_row;
  RegisterTile best = one_row;
  double least = core_cost(profile, best, profile.extents, 0, target).total();
  const std::vector<size_t> axes = long_axes(profile, 0, profile.stored_axes);
  for (const size_t vector_axis : axes) {
    for (const size_t row_axis : axes) {
      if (row_axis == vector_axis) continue;
      RegisterTile tile{std::vector<int64_t>(profile.extents.size(), 1), vector_axis,
                        lanes_for(profile, vector_axis, target)};
      tile.sizes[vector_axis] = std::min<int64_t>(tile.lanes, profile.extents[vector_axis]);
      tile.sizes[row_axis] = std::min(rows, profile.extents[row_axis]);
      const double cost = core_cost(profile, tile, profile.extents, 0, target).total();
      if (cost < least) std::tie(least, best) = std::pair(cost, tile);
    }
  }
  return best;
}

}  // namespace

StageSchedule untiled_loops(const Structure& structure, const Nest& nest, const Target& target,
                            bool has_vectors) {
  const Profile profile = profile_of(structure, nest);
  const size_t axes = profile.extents.size();
  RegisterTile tile{std::vector<int64_t>(axes, 1)};
  if (has_vectors) tile = with_rows(profile, cheapest_tile(profile, tile, false, target), target);
  LoopList loops(profile, tile);
  loops.finish(long_axes(profile, 0, axes));
  return loops.schedule(nest.stage.name, 0);
}

StageSchedule quick_loops(const Structure& structure, const Nest& nest, const Target& target,
                          const Location& location) {
  const Profile profile = profile_of(structure, nest);
  LoopList loops(profile, cheapest_tile(profile, {profile.case_counts}, true, target));
  // Following the source's order keeps its reads streaming.
  std::vector<size_t> order = long_axes(profile, 0, profile.stored_axes);
  std::ranges::stable_sort(order, std::greater(), [&](size_t axis) {
    return profile.accesses[0].strides[axis].value_or(0);
  });
  if (location.host.empty()) loops.cut_for_threads(order, target.threads);
  const size_t parallel = loops.axes().size();
  loops.finish(order);
  loops.finish(long_axes(profile, profile.stored_axes, profile.extents.size()));
  StageSchedule schedule = loops.schedule(nest.stage.name, parallel);
  schedule.location = location;
  return schedule;
}

}  // namespace hone::cpu
