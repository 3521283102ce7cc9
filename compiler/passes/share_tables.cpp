#include "compiler/passes/share_tables.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/graph/walk.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/passes/access.h"

namespace hone {
namespace {

/// Whether the tensor is `input`, or a stage that is computed from it.
bool comes_from(const Kernel& kernel, const std::string& tensor, const std::string& input) {
  const Stage* stage = kernel.find_stage(tensor);
  if (stage == nullptr) return tensor == input;
  return std::ranges::any_of(loads_of(*stage), [&](const Expr& access) {
    return comes_from(kernel, access->name, input);
  });
}

/// Whether the kernel packs the constant `input` in panels, as a sum over any number of rows does.
bool packs_in_panels(const Kernel& kernel, const std::string& input) {
  const std::set<std::string> constants = constant_tensors(kernel);
  return std::ranges::any_of(kernel.stages, [&](const Stage& stage) {
    const auto is_weight = [&](const Expr& access) {
      return constants.contains(access->name) && !is_indirect(access) &&
             !axes_used(access, stage.inner_axes).empty() &&
             comes_from(kernel, access->name, input);
    };
    return stage.kind == Stage::Kind::reduce && !static_shape(stage.type().shape) &&
           std::ranges::any_of(loads_of(stage), is_weight);
  });
}

/// The index by which a kernel picks a row of what it makes of the constant `input`.
std::optional<Expr> row_index(const Kernel& kernel, const std::string& input) {
  const std::set<std::string> constants = constant_tensors(kernel);
  for (const Stage& stage : kernel.stages) {
    for (const Expr& access : loads_of(stage)) {
      if (constants.contains(access->name) && access->args.size() > 1 &&
          access[0]->op == Op::checked && comes_from(kernel, access->name, input))
        return access[0];
    }
  }
  return std::nullopt;
}

/// A stage, still without a name. Rows past the end are zeros.
Stage panels_of(const Kernel& kernel, const std::string& table, int64_t lanes) {
  const TensorType type = kernel.type_of(table);
  NameSupply names;
  for (const std::string& size : sizes_of(kernel)) names.reserve(size);
  Stage stage;
  for (const Expr& extent : type.shape) stage.axes.push_back({names.fresh("i"), extent});
  std::vector<Expr> source = variables_for(stage.axes);
  stage.axes[0].extent = ceil_div(type.shape[0]->integer, lanes);
  stage.axes.push_back({names.fresh("lane"), lanes});
  source[0] = source[0] * lanes + variable(stage.axes.back().name);
  stage.value = select(less(source[0], type.shape[0]), load(table, type.dtype, source),
                       integer_constant(type.dtype, 0));
  return stage;
}

/// Each constant that is read at `row`, such as codes and their scales, gets its panels.
Kernel read_from_panels(Kernel kernel, const Expr& row, int64_t lanes) {
  const std::set<std::string> constants = constant_tensors(kernel);
  const auto is_of_row = [&](const Expr& node) {
    return node->op == Op::load && constants.contains(node->name) && node->args.size() > 1 &&
           node[0] == row;
  };
  NameSupply names = tensor_name_supply(kernel);
  Renaming panels;
  std::vector<Stage> stages;
  const auto in_panels = [&](const Expr& node) {
    if (!is_of_row(node)) return node;
    if (!panels.contains(node->name)) {
      stages.push_back(panels_of(kernel, node->name, lanes));
      stages.back().name = panels[node->name] = names.fresh("panels");
    }
    std::vector<Expr> indices = node->args;
    indices[0] = row / lanes;
    indices.push_back(row % lanes);
    return load(panels.at(node->name), node->dtype, std::move(indices));
  };
  for (const Stage& stage : kernel.stages) {
    Stage reader = stage.with_expressions([&](const Expr& e) { return rewrite(e, in_panels); });
    stages.push_back(std::move(reader));
  }
  kernel.stages = std::move(stages);
  return simplify(kernel);
}

}  // namespace

Function share_tables(const Function& function, int64_t lanes) {
  std::map<std::string, const std::byte*> addresses;  // A reshaped constant keeps its own.
  std::set<const std::byte*> packed;
  for_each_node(function.body, [&](const Node& node) {
    if (const auto* constant = std::get_if<Constant>(&node.operation))
      addresses.emplace(node.results[0].name, constant->tensor.bytes().data());
    const auto* call = std::get_if<KernelCall>(&node.operation);
    for (size_t i = 0; call != nullptr && i < node.args.size(); ++i) {
      if (addresses.contains(node.args[i]) &&
          packs_in_panels(call->kernel, call->kernel.inputs[i].name))
        packed.insert(addresses.at(node.args[i]));
    }
  });
  return with_blocks(function, [&](Block block) {
    for (Node& node : block.nodes) {
      auto* call = std::get_if<KernelCall>(&node.operation);
      for (size_t i = 0; call != nullptr && i < node.args.size(); ++i) {
        if (!addresses.contains(node.args[i]) || !packed.contains(addresses.at(node.args[i])))
          continue;
        if (const std::optional<Expr> row = row_index(call->kernel, call->kernel.inputs[i].name))
          call->kernel = read_from_panels(call->kernel, *row, lanes);
      }
    }
    return block;
  });
}

}  // namespace hone
