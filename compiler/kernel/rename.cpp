#include "compiler/kernel/rename.h"

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/simplify.h"

namespace hone {

void rename(std::string& name, const Renaming& names) {
  if (const auto found = names.find(name); found != names.end()) name = found->second;
}

Expr with_name(const Expr& expr, std::string name) {
  Expr::Node node = *expr.operator->();
  node.name = std::move(name);
  return Expr(std::move(node));
}

Expr rename_tensors(const Expr& expr, const Renaming& names) {
  return rewrite(expr, [&](const Expr& node) {
    if (node->op != Op::load || !names.contains(node->name)) return node;
    return load(names.at(node->name), node->dtype, node->args);
  });
}

Kernel rename_tensors(const Kernel& kernel, const Renaming& names) {
  Kernel result = kernel;
  for (Input& input : result.inputs) rename(input.name, names);
  for (std::string& output : result.outputs) rename(output, names);
  for (Stage& stage : result.stages) {
    stage = stage.with_expressions([&](const Expr& expr) { return rename_tensors(expr, names); });
    rename(stage.name, names);
  }
  if (kernel.procedure) result.procedure = adapted(*kernel.procedure, names, {});
  return result;
}

Stage rename_variables(const Stage& stage, const Renaming& names) {
  Bindings bindings;
  for (const auto& [from, to] : names) bindings.emplace(from, variable(to));
  Stage result =
      stage.with_expressions([&](const Expr& expr) { return substitute(expr, bindings); });
  for (std::vector<Axis>* axes : {&result.axes, &result.inner_axes}) {
    for (Axis& axis : *axes) {
      rename(axis.name, names);
      axis.extent = simplify(substitute(axis.extent, bindings));
    }
  }
  return result;
}

std::string NameSupply::fresh(const std::string& wanted) {
  std::string name = wanted;
  while (!taken_.insert(name).second) name = wanted + "_" + std::to_string(++last_suffix_[wanted]);
  return name;
}

NameSupply tensor_name_supply(const Kernel& kernel) {
  NameSupply names;
  for (const Input& input : kernel.inputs) names.reserve(input.name);
  for (const Stage& stage : kernel.stages) names.reserve(stage.name);
  return names;
}

}  // namespace hone
