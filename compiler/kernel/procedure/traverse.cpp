#include <fmt/core.h>

#include <span>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/simplify.h"

namespace hone {
namespace {

using Change = std::function<Expr(const Expr&)>;

void change_steps(std::vector<Step>& steps, const Renaming& names, const Renaming& tensors,
                  const Change& change) {
  for (Step& step : steps) {
    rename(step.name, step.kind == Step::Kind::prefetch ? tensors : names);
    for (Expr& operand : step.operands) operand = rewrite(operand, change);
    change_steps(step.body, names, tensors, change);
    change_steps(step.otherwise, names, tensors, change);
  }
}

void simplify_sizes(std::vector<Step>& steps, const Ranges& tunables) {
  for (Step& step : steps) {
    const bool is_sized = step.kind == Step::Kind::array || step.mark >= Step::Mark::parallel;
    const size_t first = is_sized ? 0 : step.kind == Step::Kind::loop ? 2 : step.operands.size();
    for (Expr& size : std::span(step.operands).subspan(first)) size = simplify(size, tunables);
    simplify_sizes(step.body, tunables);
    simplify_sizes(step.otherwise, tunables);
  }
}

}  // namespace

Ranges ranges_of(const std::vector<Tunable>& tunables) {
  Ranges ranges;
  for (const Tunable& tunable : tunables) ranges[tunable.name] = {};
  return ranges;
}

void for_each_step(const std::vector<Step>& steps,
                   const std::function<void(const Step&)>& visitor) {
  for (const Step& step : steps) {
    visitor(step);
    for_each_step(step.body, visitor);
    for_each_step(step.otherwise, visitor);
  }
}

void for_each_node(const std::vector<Step>& steps,
                   const std::function<void(const Expr&)>& visitor) {
  for_each_step(steps, [&](const Step& step) {
    for (const Expr& operand : step.operands) for_each_node(operand, visitor);
  });
}

DType flat_type(DType dtype) {
  return dtype == DType::boolean ? DType::u8 : is_half(dtype) ? DType::u16 : dtype;
}

std::set<std::string> names_declared(const Procedure& procedure) {
  std::set<std::string> names;
  for (const Tunable& tunable : procedure.tunables) names.insert(tunable.name);
  for_each_step(procedure.steps, [&](const Step& step) {
    if (!step.name.empty() && step.kind != Step::Kind::prefetch) names.insert(step.name);
  });
  return names;
}

std::set<std::string> tensors_used(const Procedure& procedure) {
  std::set<std::string> names;
  for_each_node(procedure.steps, [&](const Expr& node) {
    if (is_access(node)) names.insert(node->name);
  });
  for_each_step(procedure.steps, [&](const Step& step) {
    if (step.kind == Step::Kind::prefetch) names.insert(step.name);
  });
  return names;
}

Procedure adapted(const Procedure& procedure, const Renaming& tensors, const Bindings& sizes) {
  std::set<std::string> incoming;
  for (const auto& [from, to] : tensors) incoming.insert(to);
  for (const auto& [size, value] : sizes) incoming.merge(variables_of(value));
  const std::set<std::string> own = names_declared(procedure);
  NameSupply supply;
  for (const std::string& name : own) supply.reserve(name);
  for (const std::string& name : incoming) supply.reserve(name);
  for_each_node(procedure.steps, [&](const Expr& node) { supply.reserve(node->name); });
  Renaming names;
  for (const std::string& name : own)
    names[name] = incoming.contains(name) ? supply.fresh(name) : name;
  Renaming all_tensors = names;
  all_tensors.insert(tensors.begin(), tensors.end());

  Procedure result{procedure.tunables, {}, procedure.steps};
  for (Tunable& tunable : result.tunables) rename(tunable.name, names);
  for (std::string output : procedure.uncleared) {
    rename(output, tensors);
    result.uncleared.insert(output);
  }
  change_steps(result.steps, names, all_tensors, [&](const Expr& node) {
    if (node->op != Op::variable && !is_access(node)) return node;
    if (node->op == Op::variable && !own.contains(node->name)) return substitute(node, sizes);
    std::string name = node->name;
    rename(name, all_tensors);
    return with_name(node, name);
  });
  simplify_sizes(result.steps, ranges_of(result.tunables));  // As the parser does.
  return result;
}

std::vector<Step> with_values(const Procedure& procedure, const std::vector<int64_t>& values) {
  Bindings bound;
  for (size_t i = 0; i < values.size(); ++i) bound.emplace(procedure.tunables[i].name, values[i]);
  std::vector<Step> steps = procedure.steps;
  change_steps(steps, {}, {}, [&](const Expr& node) {
    return node->op == Op::variable ? substitute(node, bound) : node;
  });
  return steps;
}

Stage zeros_stage(const std::string& name, const TensorType& type,
                  const std::set<std::string>& sizes) {
  NameSupply names;
  for (const std::string& size : sizes) names.reserve(size);
  Stage stage{name, {}, integer_constant(type.dtype, 0)};
  for (const Expr& extent : type.shape)
    stage.axes.push_back({names.fresh(fmt::format("i{}", stage.axes.size())), extent});
  return stage;
}

}  // namespace hone
