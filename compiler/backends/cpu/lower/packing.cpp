#include "compiler/backends/cpu/lower/packing.h"

#include <algorithm>
#include <numeric>

#include "compiler/backends/cpu/space/simple_loops.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/span.h"
#include "compiler/schedule/edit_kernel.h"

namespace hone {
namespace {

/// The axes that `access` uses: first the stored ones that have loops, in the order of their
/// outermost loops, then the reduced ones in the order of their innermost, then the rest. Panels
/// keep the stored axes in their own order, whatever the loops.
std::vector<size_t> traversal_order(const Nest& nest, const NestPlan& plan, const Pack& pack,
                                    const Expr& access) {
  std::vector<size_t> order(pack.in_panels ? nest.stage.axes.size() : 0);
  std::iota(order.begin(), order.end(), 0);
  for (const NestPlan::Level& loop : plan.loops) {
    if (!nest.is_reduced(loop.axis) && std::ranges::count(order, loop.axis) == 0)
      order.push_back(loop.axis);
  }
  for (const NestPlan::Level& loop : plan.loops) {
    if (!nest.is_reduced(loop.axis)) continue;
    std::erase(order, loop.axis);
    order.push_back(loop.axis);
  }
  for (size_t axis = 0; axis < plan.tile.size(); ++axis) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  const std::vector<Axis> axes = nest.axes();
  const std::set<std::string> used = variables_of(access);
  std::erase_if(order, [&](size_t axis) { return !used.contains(axes[axis].name); });
  return order;
}

/// The axes whose blocks come last in the copy of `access`, in that order.
std::vector<size_t> innermost_axes(const Nest& nest, const NestPlan& plan, const Expr& access) {
  if (plan.instruction)
    return plan.instruction->packed_axes(access == unconverted_factor(nest.stage.value, 0) ? 0 : 1);
  if (plan.vector_axis) return {*plan.vector_axis};
  return {};
}

/// Loads of one tensor that share a packed copy.
struct LoadGroup {
  std::vector<Expr> loads;
  /// If there are several, the dimension along which they read each element in turn. They agree on
  /// the others.
  std::optional<size_t> dimension;
};

/// Those of `value` that `load` is among.
LoadGroup group_of(const Kernel& kernel, const Expr& value, const Expr& load) {
  const std::string& tensor = load->name;
  std::vector<Expr> loads = loads_of(value);
  std::erase_if(loads, [&](const Expr& access) { return access->name != tensor; });
  const Shape shape = kernel.type_of(tensor).shape;
  for (size_t d = 0; loads.size() > 1 && d < shape.size(); ++d) {
    const auto is_in_line = [&](const Expr& access) {
      std::vector<Expr> indices = loads[0]->args;
      indices[d] = access[d];
      return access[d]->op == Op::constant && indices == access->args;
    };
    if (shape[d] == std::ssize(loads) && std::ranges::all_of(loads, is_in_line)) return {loads, d};
  }
  return {{load}};
}

struct PackedCopy {
  Stage stage;
  std::vector<Expr> loads;  ///< One in place of each of the group's.
};

PackedCopy packed_copy(const Kernel& kernel, const Nest& nest, const NestPlan& plan,
                       const Pack& pack, const LoadGroup& group) {
  const std::vector<Axis> axes = nest.axes();
  const Expr& access = group.loads[0];
  Stage stage{fresh_name(kernel, access->name + "_packed")};
  std::vector<int64_t> blocks(axes.size(), 1);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!nest.is_reduced(axis) || plan.vector_axis == axis) blocks[axis] = plan.tile[axis];
    if (pack.in_panels) blocks[axis] = plan.vector_axis == axis ? plan.lanes : 1;
  }
  if (plan.instruction) blocks[plan.instruction->depth_axis] = plan.instruction->row->depth;
  std::vector<Expr> indices;
  std::vector<size_t> tiled;
  for (const size_t axis : traversal_order(nest, plan, pack, access)) {
    stage.axes.push_back({axes[axis].name, simplify(steps_in(axes[axis].extent, blocks[axis]))});
    indices.push_back(variable(axes[axis].name) / blocks[axis]);
    if (blocks[axis] > 1) tiled.push_back(axis);
  }
  for (const size_t axis : innermost_axes(nest, plan, access)) {
    if (std::erase(tiled, axis) > 0) tiled.push_back(axis);
  }
  const size_t grouped = indices.size();
  if (group.dimension) {
    stage.axes.push_back({fresh_name(kernel, "load"), std::ssize(group.loads)});
    indices.emplace_back();
  }
  Bindings original;
  for (const size_t axis : tiled) {
    const Expr name = variable(axes[axis].name);
    // Whole vectors keep every row aligned.
    const int64_t unit = plan.vector_axis == axis ? plan.lanes : 1;
    stage.axes.push_back(
        {fresh_name(kernel, name->name + "_inner"), simplify(steps_in(blocks[axis], unit) * unit)});
    indices.push_back(name % blocks[axis]);
    original.emplace(name->name, name * blocks[axis] + variable(stage.axes.back().name));
  }
  Expr source = at_overshooting(kernel, access, axes, original, stage.axes);
  if (group.dimension) {
    std::vector<Expr> moved = source->args;
    moved[*group.dimension] = variable(stage.axes[grouped].name);
    source = source.with_args(std::move(moved));
  }
  const Shape shape = kernel.type_of(access->name).shape;
  Expr inside = boolean(true);
  for (const size_t axis : tiled)
    inside = inside & less(original.at(axes[axis].name), axes[axis].extent);
  for (size_t d = 0; d < shape.size(); ++d) {
    if (!is_always_in_bounds(access[d], shape[d], axes))
      inside = inside & less_equal(0, source[d]) & less(source[d], shape[d]);
  }
  stage.value =
      simplify(select(inside, source, integer_constant(access->dtype, 0)), ranges_of(stage.axes));
  PackedCopy copy{stage};
  for (const Expr& each : group.loads) {
    if (group.dimension) indices[grouped] = each[*group.dimension];
    copy.loads.push_back(simplify(load(stage.name, access->dtype, indices), ranges_of(axes)));
  }
  return copy;
}

}  // namespace

PackedKernel pack_operands(Structure structure, std::vector<StageSchedule> stages,
                           const Target& target) {
  Plan checked = plan_of(structure, stages);
  for (size_t index = 0; index < checked.size(); ++index) {
    const Nest& nest = structure.nests[index];
    checked[index].instruction =
        instruction_of(nest, product_of(structure, nest), checked[index], target);
  }
  const std::vector<Nest> nests = std::exchange(structure.nests, {});
  std::map<std::string, Pack> prefetched;
  for (size_t index = 0; index < nests.size(); ++index) {
    Nest nest = nests[index];
    const std::vector<Pack> packs =
        std::exchange(std::ranges::find(stages, nest.stage.name, &StageSchedule::stage)->packs, {});
    for (const Expr& access : loads_of(nests[index].stage.value)) {
      const auto pack = std::ranges::find(packs, access->name, &Pack::tensor);
      if (pack == packs.end()) continue;
      const LoadGroup group = group_of(structure.kernel, nests[index].stage.value, access);
      if (group.loads[0] != access) continue;
      const PackedCopy copy =
          packed_copy(structure.kernel, nests[index], checked[index], *pack, group);
      nest.stage.value = rewrite(nest.stage.value, [&](const Expr& node) {
        const auto found = std::ranges::find(group.loads, node);
        return found == group.loads.end() ? node : copy.loads[found - group.loads.begin()];
      });
      structure.kernel.stages.push_back(copy.stage);
      if (pack->prefetch) prefetched.emplace(copy.stage.name, *pack);
      if (structure.constants.contains(access->name) &&
          sizes_of({.stages = {copy.stage}}).empty()) {
        structure.constants.insert(copy.stage.name);
        continue;
      }
      structure.nests.push_back({copy.stage, copy.stage.name});
      stages.push_back(cpu::quick_loops(structure, structure.nests.back(), target, pack->location));
    }
    structure.nests.push_back(nest);
  }
  Plan plan = plan_of(structure, stages);
  for (size_t index = 0; index < nests.size(); ++index) {
    plan[structure.find_nest(nests[index].stage.name).value()].instruction =
        checked[index].instruction;
  }
  return {std::move(structure), std::move(plan), std::move(prefetched)};
}

}  // namespace hone
