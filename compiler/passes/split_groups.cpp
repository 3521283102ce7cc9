#include "compiler/passes/split_groups.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/passes/access.h"

namespace hone {
namespace {

/// Which axis to split in each of some stages. They have one extent.
struct Split {
  std::map<std::string, size_t> axes;
  int64_t extent = 0;
  int64_t group = 0;
};

std::optional<size_t> axis_that_is(const Expr& index, const Stage& stage) {
  const std::vector<size_t> used = axes_used(index, stage.axes);
  return index->op == Op::variable && !used.empty() ? std::optional(used[0]) : std::nullopt;
}

std::optional<Split> first_split(const Kernel& kernel) {
  const std::set<std::string> constants = constant_tensors(kernel);
  for (const Stage& stage : kernel.stages) {
    if (!contraction_operands(stage)) continue;
    for (const Expr& factor : loads_of(stage)) {
      for (const Expr& index : factor->args) {
        if (index->op != Op::div || constants.contains(factor->name)) continue;
        const std::optional<size_t> axis = axis_that_is(index[0], stage);
        const int64_t extent = axis ? stage.axes[*axis].extent.as_integer().value_or(0) : 0;
        const int64_t group = index[1].as_integer().value_or(0);
        if (group > 1 && extent > group && extent % group == 0)
          return Split{{{stage.name, *axis}}, extent, group};
      }
    }
  }
  return std::nullopt;
}

/// Adds the stages that `access` ties to one that is split, by running along the same axis.
void spread_over(const Kernel& kernel, const StageLoad& access, Split& split) {
  const Stage* source = kernel.find_stage(access.load->name);
  for (size_t dim = 0; source != nullptr && dim < source->axes.size(); ++dim) {
    const std::optional<size_t> axis = axis_that_is(access.load[dim], *access.stage);
    if (!axis || source->axes[dim].extent != split.extent ||
        access.stage->axes[*axis].extent != split.extent) {
      continue;
    }
    const auto has = [&](const Stage& stage, size_t which) {
      return split.axes.contains(stage.name) && split.axes.at(stage.name) == which;
    };
    if (has(*source, dim)) split.axes.emplace(access.stage->name, *axis);
    if (has(*access.stage, *axis)) split.axes.emplace(source->name, dim);
  }
}

Stage split_stage(Stage stage, const Split& split, NameSupply names) {
  if (const auto found = split.axes.find(stage.name); found != split.axes.end()) {
    for (const Axis& axis : all_axes(stage)) names.reserve(axis.name);
    const auto outer = stage.axes.begin() + static_cast<ptrdiff_t>(found->second);
    const Axis inner{names.fresh("member"), split.group};
    stage.value = substitute(
        stage.value, {{outer->name, variable(outer->name) * split.group + variable(inner.name)}});
    outer->extent = split.extent / split.group;
    stage.axes.insert(outer + 1, inner);
  }
  stage.value = rewrite(stage.value, [&](const Expr& node) {
    if (node->op != Op::load || !split.axes.contains(node->name)) return node;
    std::vector<Expr> indices = node->args;
    const auto place = indices.begin() + static_cast<ptrdiff_t>(split.axes.at(node->name));
    const Expr whole = std::exchange(*place, *place / split.group);
    indices.insert(place + 1, whole % split.group);
    return load(node->name, node->dtype, std::move(indices));
  });
  return stage;
}

std::optional<Kernel> split_kernel(const Kernel& kernel) {
  const auto can_split = [](const Stage& stage) {
    return stage.kind == Stage::Kind::map || stage.kind == Stage::Kind::reduce;
  };
  std::optional<Split> split = first_split(kernel);
  if (!split || !std::ranges::all_of(kernel.stages, can_split)) return std::nullopt;
  for (size_t count = 0; std::exchange(count, split->axes.size()) < split->axes.size();) {
    for (const Stage& stage : kernel.stages) {
      for (const Expr& loaded : loads_of(stage)) spread_over(kernel, {&stage, loaded}, *split);
    }
  }
  NameSupply sizes;
  for (const std::string& size : sizes_of(kernel)) sizes.reserve(size);
  Kernel result = kernel;
  for (Stage& stage : result.stages) stage = split_stage(stage, *split, sizes);
  return simplify(result);
}

}  // namespace

Function split_groups(const Function& function) {
  NameSupply names = value_name_supply(function);
  return with_blocks(function, [&](Block block) {
    Block result{{}, std::move(block.results)};
    for (Node& node : block.nodes) {
      auto* call = std::get_if<KernelCall>(&node.operation);
      std::vector<Node> reshapes;
      if (std::optional<Kernel> split = call ? split_kernel(call->kernel) : std::nullopt) {
        call->kernel = std::move(*split);
        for (size_t i = 0; i < node.results.size(); ++i) {
          Value& made = node.results[i];
          const Value wanted = made;
          made.type = call->kernel.type_of(call->kernel.outputs[i]);
          if (made.type == wanted.type) continue;
          made.name = names.fresh(wanted.name);
          reshapes.push_back({Reshape{}, {made.name}, {wanted}});
        }
      }
      result.nodes.push_back(std::move(node));
      std::ranges::move(reshapes, std::back_inserter(result.nodes));
    }
    return result;
  });
}

}  // namespace hone
