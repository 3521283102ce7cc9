#include "compiler/backends/gpu/space/fused_nest.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "compiler/backends/gpu/space/summary.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/layout.h"
#include "compiler/loops/math/arithmetic.h"
#include "compiler/schedule/edit_kernel.h"
#include "runtime/base/limits.h"

namespace hone::gpu {
namespace {

/// Some of a nest's own axes, walked as one.
struct Group {
  std::vector<Axis> members;
  bool is_parallel;
};

bool is_parallel(const Nest& nest, size_t axis) {
  return !nest.is_reduced(axis) && !nest.is_scanned(axis);
}

/// Those that the loops name, then each other axis that is longer than 1. The parallel come first.
std::vector<Group> groups_of(const Nest& nest, const std::vector<std::string>& names) {
  const std::vector<Axis> axes = nest.axes();
  std::vector<bool> is_taken(axes.size());
  std::vector<Group> groups;
  for (const std::string& name : names) {
    Group& group = groups.emplace_back();
    for (const std::string& member : members_of(name)) {
      const std::optional<size_t> axis = nest.find_axis(member);
      if (!axis) throw IllegalSchedule("stage `{}` has no axis `{}`", nest.stage.name, member);
      if (is_taken[*axis] ||
          (!group.members.empty() && group.is_parallel != is_parallel(nest, *axis))) {
        throw IllegalSchedule(
            "`{}` in `{}`: an axis is joined in one way only, and reduced axes only with each "
            "other",
            name, nest.stage.name);
      }
      is_taken[*axis] = true;
      group.members.push_back(axes[*axis]);
      group.is_parallel = is_parallel(nest, *axis);
    }
  }
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!is_taken[axis] && axes[axis].extent != 1)
      groups.push_back({{axes[axis]}, is_parallel(nest, axis)});
  }
  std::ranges::stable_partition(groups, &Group::is_parallel);
  return groups;
}

/// A copy of what `access` reads, in which neighbouring threads find neighbouring elements: the
/// reduced axes lie just outside the last group of other axes that it uses. Every matrix
/// instruction can read along the reduction, so for those the reduced axes come last.
Stage packed_copy(const std::string& name, const Expr& access, std::vector<Group> groups,
                  bool is_for_instruction) {
  const std::set<std::string> used = variables_of(access);
  for (Group& group : groups)
    std::erase_if(group.members, [&](const Axis& axis) { return !used.contains(axis.name); });
  std::erase_if(groups, [](const Group& group) { return group.members.empty(); });
  const auto reduced = std::ranges::find(groups, false, &Group::is_parallel);
  if (reduced != groups.begin() && !is_for_instruction)
    std::rotate(reduced - 1, reduced, groups.end());
  Stage copy{name, {}, access};
  for (const Group& group : groups) std::ranges::copy(group.members, std::back_inserter(copy.axes));
  return copy;
}

bool is_tiled(const StageSchedule& schedule) {
  return !schedule.instruction.empty() || schedule.shared_buffers != 0;
}

/// The axes of the `warp` loops.
std::vector<std::string> warp_axes(const StageSchedule& schedule) {
  std::vector<std::string> names;
  for (const Loop& loop : schedule.loops) {
    if (loop.role == Loop::Role::warp) names.push_back(loop.axis);
  }
  return names;
}

MatrixProduct matrix_product_of(const FusedNest& nest, const StageSchedule& schedule,
                                AccessAnalysis& analysis) {
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds)
      throw IllegalSchedule("`{}` cannot use `{}`: {}", schedule.stage, schedule.instruction, rule);
  };
  MatrixProduct product{find_instruction(schedule.instruction)};
  if (product.row == nullptr)
    throw IllegalSchedule("a GPU has no instruction `{}`", schedule.instruction);
  require(nest.is_sum_of_products() && nest.axes.size() == nest.parallel_axes + 1,
          "it needs a sum of products, with all of its reduced axes in one loop");
  const std::vector<std::string> names = warp_axes(schedule);
  constexpr std::string_view needs_sides =
      "it needs two `warp` loops, over the result's rows and then its columns";
  require(names.size() == 2 && names[0] != names[1], needs_sides);
  for (const size_t side : {0, 1}) {
    product.sides[side] =
        std::ranges::find(nest.axes, names[side], &Axis::name) - nest.axes.begin();
    require(product.sides[side] < nest.parallel_axes, needs_sides);
  }
  const bool swaps =
      has(nest.terms[0].axes, product.sides[1]) || has(nest.terms[1].axes, product.sides[0]);
  for (const size_t side : {0, 1}) {
    const size_t factor = swaps ? 1 - side : side;
    require(!has(nest.terms[factor].axes, product.sides[1 - side]),
            "one factor must not vary along the rows, and the other not along the columns");
    const std::optional<Expr> value = as_operand(nest.value[factor], *product.row);
    require(value && register_type(nest.value->dtype) == product.row->sum_type,
            "it takes other types");
    product.operands[side] = matrix_operand(*value, *product.row, nest.axes, product.sides[side],
                                            nest.parallel_axes, analysis);
  }
  return product;
}

FusedNest fuse_nest(const Structure& structure, const Nest& nest,
                    const std::vector<std::string>& names, const StageSchedule& schedule,
                    const Bindings& sizes) {
  const std::vector<Group> groups = groups_of(nest, names);
  if (groups.size() > limits::stage_axes)
    throw IllegalSchedule("`{}` has over 64 axes; join some", nest.stage.name);
  FusedNest fused{nest};
  Kernel kernel = structure.kernel;
  std::vector<std::string> packable = packable_tensors(structure, nest);
  for (const Pack& pack : schedule.packs) {
    if (std::erase(packable, pack.tensor) == 0 || pack != Pack{pack.tensor}) {
      throw IllegalSchedule(
          "`{}` cannot pack `{}`: on a GPU, a reduction packs only constants that it reads in one "
          "way, once each and with no location or prefetch",
          nest.stage.name, pack.tensor);
    }
    Expr& value = fused.source.stage.value;
    value = rewrite(value, [&](const Expr& node) {
      if (node->op != Op::load || node->name != pack.tensor) return node;
      const std::string name = fresh_name(kernel, pack.tensor + "_for_" + nest.stage.name);
      const Stage& copy =
          fused.packed.emplace_back(packed_copy(name, node, groups, !schedule.instruction.empty()));
      kernel.stages.push_back(copy);
      return load(name, node->dtype, variables_for(copy.axes));
    });
  }

  Bindings positions;
  for (const Axis& axis : nest.axes()) positions[axis.name] = 0;
  for (const Group& group : groups) {
    Shape shape;
    for (const Axis& member : group.members) shape.push_back(member.extent);
    const Axis& axis = fused.axes.emplace_back(Axis{joined(group.members), element_count(shape)});
    fused.extents.push_back(planned_extent(axis.extent, sizes));
    fused.parallel_axes += group.is_parallel ? 1 : 0;
    for (const auto& [name, position] : split_position(group.members, variable(axis.name)))
      positions[name] = position;
  }
  const auto flat = [&](const Expr& expr, const std::string& accumulator = {}) {
    return substitute_axes(flatten(kernel, expr, nest.axes(), accumulator), positions,
                           ranges_of(fused.axes));
  };
  const Expr& value = fused.source.stage.value;
  fused.value = flat(value);
  if (nest.epilogue) fused.epilogue = flat(*nest.epilogue, nest.stage.name);
  fused.result = flat(load(nest.tensor, nest.dtype(), variables_for(nest.stage.axes)));

  AccessAnalysis analysis(fused.axes, fused.extents, sizes);
  for (const Expr& term : is_sum_of_products(nest.stage) ? fused.value->args : Shape{fused.value})
    fused.terms.push_back(summarize(term, analysis));
  if (nest.epilogue) fused.epilogue_summary = summarize(*fused.epilogue, analysis);
  fused.result_access = summarize(fused.result, analysis).reads.at(0);
  if (is_tiled(schedule) && as_running_softmax(nest.stage)) {
    fused.attention = fuse_attention(structure, fused, schedule, positions, sizes);
  } else if (!schedule.instruction.empty()) {
    fused.matrix = matrix_product_of(fused, schedule, analysis);
  }
  return fused;
}

}  // namespace

std::vector<std::string> members_of(const std::string& axis) {
  std::vector<std::string> members;
  std::istringstream names(axis);
  for (std::string name; std::getline(names, name, '*');) members.push_back(name);
  return members;
}

std::string joined(const std::vector<Axis>& axes) {
  std::string name;
  for (const Axis& axis : axes) name += (name.empty() ? "" : "*") + axis.name;
  return name;
}

Bindings split_position(const std::vector<Axis>& members, Expr position) {
  Bindings parts;
  for (size_t i = members.size(); i-- > 0;) {
    parts[members[i].name] = i == 0 ? position : position % members[i].extent;
    position = position / members[i].extent;
  }
  return parts;
}

Expr flatten(const Kernel& kernel, const Expr& expr, const std::vector<Axis>& axes,
             const std::string& accumulator) {
  Layouts layouts;
  for (const Expr& access : loads_of(expr)) {
    if (access->name != accumulator)
      layouts.emplace(access->name, dense_layout(kernel.type_of(access->name).shape));
  }
  return rewrite(flatten_loads(expr, axes, layouts), [](const Expr& node) {
    if (node->op != Op::read) return node;
    Expr guard = node[1];
    for_each_node(node[0], [&](const Expr& check) {
      if (check->op != Op::checked) return;
      guard =
          guard & (less(bitcast(DType::u64, check[0]), bitcast(DType::u64, check[1])) | ~check[2]);
    });
    return node.with_args({node[0], guard, node[2]});
  });
}

Expr substitute_axes(const Expr& expr, const Bindings& axes, const Ranges& ranges) {
  return rewrite(substitute(expr, axes), [&](const Expr& node) {
    if (is_data_free(node)) return node;
    std::vector<Expr> args = node->args;
    for (Expr& arg : args) {
      if (is_data_free(arg)) arg = simplify(arg, ranges);
    }
    return node.with_args(std::move(args));
  });
}

bool is_sum_of_products(const Stage& stage) {
  return stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::sum &&
         stage.value->op == Op::mul && !is_data_free(stage.value);
}

std::vector<std::string> packable_tensors(const Structure& structure, const Nest& nest) {
  std::vector<std::string> names;
  if (nest.stage.kind != Stage::Kind::reduce) return names;
  const std::vector<Expr> loads = loads_of(nest.stage.value);
  const std::vector<Axis> axes = nest.axes();
  for (const Expr& access : loads) {
    bool packs = structure.constants.contains(access->name) &&
                 std::ranges::count(loads, access->name, [](auto& e) { return e->name; }) == 1;
    const Shape shape = structure.kernel.type_of(access->name).shape;
    for (size_t d = 0; d < shape.size(); ++d)
      packs = packs && is_always_in_bounds(access[d], shape[d], axes);
    Shape copied;
    for (const std::string& name : variables_of(access)) {
      const std::optional<size_t> axis = nest.find_axis(name);
      copied.push_back(axis ? axes[*axis].extent : variable(name));
    }
    if (packs && static_shape(copied) && element_count(copied)->integer > 1 &&
        element_count(copied)->integer <= element_count(shape)->integer) {
      names.push_back(access->name);
    }
  }
  return names;
}

std::shared_ptr<const FusedNest> Fuser::fuse(const Nest& nest, const StageSchedule& schedule) {
  std::vector<std::string> names;
  std::string key = nest.stage.name;
  for (const Loop& loop : schedule.loops) {
    if (std::ranges::find(names, loop.axis) == names.end())
      key += " " + names.emplace_back(loop.axis);
  }
  for (const Pack& pack : schedule.packs)
    key += "," + pack.tensor + (pack == Pack{pack.tensor} ? "" : "!");
  key += ";" + schedule.instruction;
  for (const std::string& axis : warp_axes(schedule)) key += " " + axis;
  if (nest.stage.combiner == Combiner::tuple && is_tiled(schedule)) {
    for (const Loop& loop : schedule.loops)
      key += fmt::format(";{}/{}", loop.axis, static_cast<int>(loop.role));
  }
  std::shared_ptr<const FusedNest>& fused = known_[key];
  if (!fused)
    fused = std::make_shared<FusedNest>(fuse_nest(structure_, nest, names, schedule, sizes_));
  return fused;
}

}  // namespace hone::gpu
