#include "compiler/schedule/plain.h"

#include <algorithm>

#include "compiler/backends/cpu/space/loop_list.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/schedule/rewrites.h"

namespace hone {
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

StageSchedule plain_loops(const Structure& structure, const Nest& nest, const Target& target,
                          bool has_vectors) {
  const Profile profile = profile_of(structure, nest);
  const size_t axes = profile.extents.size();
  const RegisterTile scalar{std::vector<int64_t>(axes, 1)};
  LoopList loops(profile, has_vectors ? cheapest_tile(profile, scalar, false, target) : scalar);
  loops.finish(long_axes(profile, 0, axes));
  return loops.schedule(nest.stage.name, 0);
}

using NestScheduler = std::function<StageSchedule(const Structure&, const Nest&)>;

Schedule stage_by_stage(const Kernel& kernel, const std::vector<std::string>& rewrites,
                        const NestScheduler& loops_for) {
  const Kernel rewritten = apply_rewrites(kernel, rewrites);
  const std::set<std::string> constants = constants_of(rewritten);
  Schedule schedule{rewrites};
  for (const Stage& stage : rewritten.stages) {
    if (!constants.contains(stage.name)) schedule.stages.push_back({stage.name});
  }
  const Structure structure = structure_of(rewritten, schedule.stages);
  for (size_t i = 0; i < structure.nests.size(); ++i)
    schedule.stages[i] = loops_for(structure, structure.nests[i]);
  return schedule;
}

Schedule untiled_schedule(const Kernel& kernel, const Target& target, bool has_vectors) {
  std::vector<std::string> rewrites;
  if ((!target.gpu || target.gpu->has_f64) && widen_sums(apply_rewrites(kernel, {})))
    rewrites.emplace_back("widen_sums");
  return stage_by_stage(kernel, rewrites, [&](const Structure& structure, const Nest& nest) {
    return target.gpu ? gpu::simple_loops(nest, *target.gpu)
                      : plain_loops(structure, nest, target, has_vectors);
  });
}

}  // namespace

Schedule plain_schedule(const Kernel& kernel, const Target& target) {
  return untiled_schedule(kernel, target, true);
}

Schedule scalar_schedule(const Kernel& kernel, const Target& target) {
  return untiled_schedule(kernel, target, false);
}

Schedule quick_schedule(const Kernel& kernel, const Target& target) {
  return stage_by_stage(kernel, {}, [&](const Structure& structure, const Nest& nest) {
    return target.gpu ? gpu::simple_loops(nest, *target.gpu) : quick_loops(structure, nest, target);
  });
}

StageSchedule quick_loops(const Structure& structure, const Nest& nest, const Target& target,
                          const Location& location) {
  const Profile profile = profile_of(structure, nest);
  LoopList loops(profile, cheapest_tile(profile, {profile.granules}, true, target));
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

}  // namespace hone
