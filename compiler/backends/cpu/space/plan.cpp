#include "compiler/backends/cpu/space/plan.h"

#include <algorithm>
#include <bit>

#include "compiler/backends/cpu/instructions/match.h"
#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

constexpr int64_t max_step = int64_t{1} << 40;
constexpr int64_t max_lanes = 64;
constexpr double max_unrolled_points = 2048;

size_t axis_number(const Nest& nest, const std::string& axis) {
  const std::optional<size_t> number = nest.find_axis(axis);
  if (!number) throw IllegalSchedule("stage `{}` has no axis `{}`", nest.stage.name, axis);
  return *number;
}

void add_loop(const Nest& nest, const Loop& loop, NestPlan& plan) {
  if (loop.role > Loop::Role::parallel)
    throw IllegalSchedule("`{}` has `block` or `thread` loops, which need a GPU", nest.stage.name);
  const size_t axis = axis_number(nest, loop.axis);
  const int64_t outer_step = plan.tile[axis];
  if (loop.step < 1 || loop.step > (outer_step > 0 ? outer_step : max_step)) {
    throw IllegalSchedule(
        "`{}/{}` in `{}`: a step is at least 1, and no more than the step of the loop around it",
        loop.axis, loop.step, nest.stage.name);
  }
  if (loop.role == Loop::Role::parallel) {
    if (plan.parallel_loops != plan.loops.size() || outer_step > 0) {
      throw IllegalSchedule("the parallel loops of `{}` must come first, one to an axis",
                            nest.stage.name);
    }
    if (nest.is_reduced(axis) || nest.is_scanned(axis)) {
      throw IllegalSchedule("`{}` combines values along `{}`, so that loop cannot be parallel",
                            nest.stage.name, loop.axis);
    }
    ++plan.parallel_loops;
  }
  plan.loops.push_back({axis, loop.step});
  plan.tile[axis] = loop.step;
  if (!nest.is_reduced(axis)) plan.register_depth = plan.loops.size();
}

void complete_tile(const Nest& nest, const std::vector<Axis>& axes, NestPlan& plan) {
  const MatrixInstruction* row = find_instruction(plan.instruction_name);
  const bool unrolls_terms = row == nullptr || row->sums != MatrixInstruction::Sums::tiles;
  double points = 1;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const std::optional<int64_t> extent = axes[axis].extent.as_integer();
    int64_t& size = plan.tile[axis];
    if (size == 0 && !extent) {
      throw IllegalSchedule("axis `{}` of `{}` is symbolic, so it needs a loop", axes[axis].name,
                            nest.stage.name);
    }
    if (size == 0) size = std::max<int64_t>(*extent, 1);
    if (nest.is_scanned(axis) && (size > 1 || plan.vector_axis == axis)) {
      throw IllegalSchedule("`{}` scans `{}`, one element at a time", nest.stage.name,
                            axes[axis].name);
    }
    if (nest.is_reduced(axis) && !unrolls_terms) continue;
    points *= static_cast<double>(ceil_div(size, plan.vector_axis == axis ? plan.lanes : 1));
  }
  if (points > max_unrolled_points) {
    throw IllegalSchedule(
        "the register tile of `{}` has {} points, over the limit of {}; add loops or shorten their "
        "last steps",
        nest.stage.name, points, max_unrolled_points);
  }
}

NestLocation resolve_location(const Structure& structure, const Plan& plan,
                              const Location& location) {
  if (location.host.empty()) return {};
  const std::optional<size_t> host = structure.find_nest(location.host);
  if (!host) throw IllegalSchedule("`{}` is no stage with loops of its own", location.host);
  const auto first = static_cast<int64_t>(std::max<size_t>(plan[*host].parallel_loops, 1));
  const auto last = static_cast<int64_t>(plan[*host].register_depth);
  if (location.depth < first || location.depth > last ||
      structure.nests[*host].stage.kind == Stage::Kind::scatter) {
    throw IllegalSchedule(
        "`{}:{}` is no location: one lies inside every parallel loop, outside the innermost "
        "reduction, "
        "and not in a scatter",
        location.host, location.depth);
  }
  return {host, static_cast<size_t>(location.depth)};
}

void check_placed(const Structure& structure, const Plan& plan, size_t index) {
  const Nest& nest = structure.nests[index];
  const Stage::Kind kind = nest.stage.kind;
  if (structure.kernel.is_output(nest.tensor) || kind == Stage::Kind::scan ||
      kind == Stage::Kind::scatter || plan[index].parallel_loops > 0) {
    throw IllegalSchedule(
        "`{}` cannot have a location: outputs, scans, scatters and parallel stages run whole",
        nest.stage.name);
  }
  for (size_t reader = index + 1; reader < plan.size(); ++reader) {
    if (runs_within(plan, reader, plan[index].location)) continue;
    for (const Expr& access : structure.nests[reader].loads()) {
      if (access->name != nest.tensor) continue;
      throw IllegalSchedule("`{}` reads `{}` outside the location where that is computed",
                            structure.nests[reader].stage.name, nest.tensor);
    }
  }
}

NestPlan::Packing packing_of(const Structure& structure, const Plan& plan, size_t index,
                             const Pack& pack) {
  const Stage& stage = structure.nests[index].stage;
  bool is_read = false;
  for (const Expr& access : loads_of(stage.value)) {
    if (access->name != pack.tensor) continue;
    is_read = true;
    if (!std::ranges::all_of(access->args, is_data_free)) {
      throw IllegalSchedule("`{}` cannot be packed: its indices depend on data", pack.tensor);
    }
  }
  if (!is_read || stage.kind != Stage::Kind::reduce ||
      std::ranges::count(plan[index].packs, pack.tensor, &NestPlan::Packing::tensor) > 0) {
    throw IllegalSchedule("`{}` cannot pack `{}`: a reduction packs its own operands, once each",
                          stage.name, pack.tensor);
  }
  const NestLocation location = resolve_location(structure, plan, pack.location);
  if (location.host &&
      (structure.constants.contains(pack.tensor) || !runs_within(plan, index, location))) {
    throw IllegalSchedule(
        "`{}` cannot be packed there: the location must enclose `{}`, and a constant has none",
        pack.tensor, stage.name);
  }
  if (pack.in_panels && !structure.constants.contains(pack.tensor))
    throw IllegalSchedule("`{}` cannot be packed in panels: it is no constant", pack.tensor);
  if (const auto producer = structure.find_producer(pack.tensor);
      producer && plan[*producer].location.host) {
    const NestLocation& source = plan[*producer].location;
    const bool inside = location.host == source.host
                            ? location.depth >= source.depth
                            : location.host && runs_within(plan, *location.host, source);
    if (!inside)
      throw IllegalSchedule("`{}` is packed outside the location where it is computed",
                            pack.tensor);
  }
  return {pack.tensor, location, pack.prefetch};
}

void check_fetch(const Structure& structure, const Nest& nest, const StageSchedule& schedule,
                 const NestLocation& location, const std::string& tensor) {
  const auto is_direct = [&](const Expr& access) {
    return access->name == tensor && std::ranges::all_of(access->args, is_data_free);
  };
  const bool reduces = nest.stage.kind == Stage::Kind::reduce;
  const Nest& writer = reduces || !location.host ? nest : structure.nests[*location.host];
  const bool is_touched = tensor == writer.tensor || std::ranges::any_of(nest.loads(), is_direct);
  if (is_touched && std::ranges::count(schedule.packs, tensor, &Pack::tensor) == 0 &&
      (reduces || (location.host && can_fetch_for(structure, nest, writer, tensor)))) {
    return;
  }
  throw IllegalSchedule(
      "`{}` cannot fetch `{}`: a reduction fetches its result, or what it reads unpacked at "
      "indices that depend on no data; a map inside a map fetches what it reads or that map's "
      "result, if all have one shape",
      nest.stage.name, tensor);
}

/// A use that lacks terms has zeros in one operand. Only at the end of the axis has the other zeros
/// too; anywhere else it may hold an infinity, which would make a NaN. Tile registers can lack
/// none.
void check_whole_uses(const Nest& nest, const NestPlan& plan, const InstructionUse& use) {
  const Axis axis = nest.axes()[use.depth_axis];
  const int64_t terms = use.has_tiles() ? plan.tile[use.depth_axis] : use.row->depth;
  for (const NestPlan::Level& loop : plan.loops) {
    if (loop.axis == use.depth_axis && loop.step % terms != 0 &&
        loop.step < axis.extent.as_integer().value_or(max_step + 1)) {
      throw IllegalSchedule("`{}` cannot use `{}`: each step of `{}` must be a multiple of {}",
                            nest.stage.name, use.row->name, axis.name, terms);
    }
  }
}

NestPlan plan_loops(const Nest& nest, const StageSchedule& schedule) {
  const std::vector<Axis> axes = nest.axes();
  if (schedule.shared_buffers != 0 || schedule.copies_in_bulk)
    throw IllegalSchedule("`{}` uses shared memory, which needs a GPU", nest.stage.name);
  if (schedule.is_persistent || schedule.band != 1)
    throw IllegalSchedule("`{}` orders its blocks, which needs a GPU", nest.stage.name);
  NestPlan plan{.tile = std::vector<int64_t>(axes.size(), 0)};
  for (const Loop& loop : schedule.loops) add_loop(nest, loop, plan);
  if (!schedule.vector_axis.empty()) {
    if (schedule.lanes < 2 || schedule.lanes > max_lanes ||
        !std::has_single_bit(static_cast<uint64_t>(schedule.lanes))) {
      throw IllegalSchedule("a vector has 2, 4, 8, 16, 32 or 64 lanes, not {}", schedule.lanes);
    }
    plan.vector_axis = axis_number(nest, schedule.vector_axis);
    plan.lanes = static_cast<int>(schedule.lanes);
  }
  plan.instruction_name = schedule.instruction;
  plan.fetches = schedule.fetches;
  complete_tile(nest, axes, plan);
  return plan;
}

}  // namespace

bool can_fetch_for(const Structure& structure, const Nest& nest, const Nest& host,
                   const std::string& tensor) {
  const std::vector<Expr> shape = structure.kernel.type_of(tensor).shape;
  const auto is_alike = [&](const Nest& each) {
    return each.stage.kind == Stage::Kind::map && each.stage.type().shape == shape;
  };
  return is_alike(nest) && is_alike(host);
}

Plan plan_of(const Structure& structure, const std::vector<StageSchedule>& stages) {
  const auto entry = [&](size_t index) -> const StageSchedule& {
    return *std::ranges::find(stages, structure.nests[index].stage.name, &StageSchedule::stage);
  };
  Plan plan;
  for (size_t i = 0; i < structure.nests.size(); ++i) {
    plan.push_back(plan_loops(structure.nests[i], entry(i)));
  }
  for (size_t i = 0; i < plan.size(); ++i) {
    plan[i].location = resolve_location(structure, plan, entry(i).location);
    if (plan[i].location.host && *plan[i].location.host <= i) {
      throw IllegalSchedule("`{}` can only be computed inside a later stage", entry(i).stage);
    }
  }
  for (size_t i = 0; i < plan.size(); ++i) {
    if (plan[i].location.host) check_placed(structure, plan, i);
    for (const std::string& tensor : plan[i].fetches)
      check_fetch(structure, structure.nests[i], entry(i), plan[i].location, tensor);
    for (const Pack& pack : entry(i).packs)
      plan[i].packs.push_back(packing_of(structure, plan, i, pack));
  }
  return plan;
}

std::optional<InstructionUse> instruction_of(const Nest& nest,
                                             const std::optional<Product>& product,
                                             const NestPlan& plan, const Target& target) {
  const std::string& name = plan.instruction_name;
  if (!product) {
    if (name.empty()) return std::nullopt;
    throw IllegalSchedule("`{}` cannot use `{}`: it is no sum of products of two tensors' elements",
                          nest.stage.name, name);
  }
  const auto is_packed = [&](size_t factor) {
    return std::ranges::count(plan.packs, product->factors[factor].tensor,
                              &NestPlan::Packing::tensor) > 0;
  };
  const ProductTile tile{plan.tile, plan.vector_axis, plan.lanes, {is_packed(0), is_packed(1)}};
  if (name.empty()) return implied_instruction(*product, tile, target);
  const InstructionUse use = named_instruction(name, nest.stage.name, *product, tile, target);
  if (is_float(product->sum_type) || use.has_tiles()) check_whole_uses(nest, plan, use);
  return use;
}

bool runs_within(const Plan& plan, size_t nest, const NestLocation& location) {
  if (location.host == nest) return true;
  const NestLocation& own = plan[nest].location;
  if (!own.host) return false;
  return own.host == location.host ? own.depth >= location.depth
                                   : runs_within(plan, *own.host, location);
}

}  // namespace hone
