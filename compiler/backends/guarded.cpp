#include "compiler/backends/guarded.h"

#include <algorithm>
#include <iterator>

#include "compiler/backends/space.h"
#include "compiler/loops/layout.h"
#include "compiler/schedule/rewrites/rewrites.h"

namespace hone {
namespace {

/// `stage`, reading the inputs of `part` in the shapes that `whole` gives them. A part's schedule
/// may have merged their axes.
Stage with_shapes_of(const Kernel& whole, const Kernel& part, const Stage& stage) {
  const auto reindexed = [&](const Expr& node) {
    const Input* input = node->op == Op::load ? part.find_input(node->name) : nullptr;
    if (input == nullptr || input->type == whole.type_of(input->name)) return node;
    const Expr flat = dense_layout(input->type.shape).flat_index(node->args);
    const Layout original = dense_layout(whole.type_of(input->name).shape);
    std::vector<Expr> indices;
    for (size_t d = 0; d < original.shape.size(); ++d)
      indices.push_back(flat / original.strides[d] % original.shape[d]);
    return load(node->name, node->dtype, indices);
  };
  return stage.with_expressions([&](const Expr& expr) { return rewrite(expr, reindexed); });
}

}  // namespace

std::vector<GuardedPart> guarded_parts(const Kernel& kernel, const Schedule& schedule,
                                       const Target& target) {
  const std::optional<Kernel> guard = guard_of(kernel, schedule.rewrites);
  if (!guard) return {};
  const SpaceOptions direct{.accuracy = Accuracy::reorders};
  return {{*guard, default_schedule(*guard, target, direct)},
          {kernel, schedule, true},
          {kernel, default_schedule(kernel, target, direct), false}};
}

JointArguments::JointArguments(const Kernel& kernel)
    : kernel_(kernel), prepare_{kernel.name + "_prepare"} {
  for (const Input& input : kernel.inputs) names_.reserve(input.name);
  for (const std::string& output : kernel.outputs) names_.reserve(output);
}

Renaming JointArguments::add(const Kernel& part, const std::vector<std::string>& buffers,
                             const std::optional<Kernel>& prepare) {
  Renaming renaming;
  const auto claim = [&](const std::string& name) {
    if (!renaming.contains(name)) renaming[name] = names_.fresh(name);
  };
  for (const std::string& name : buffers) {
    if (part.find_input(name) != nullptr) {
      read_.insert(name);
    } else if (!part.is_output(name) || !kernel_.is_output(name)) {
      claim(name);
    }
  }
  if (!prepare) return renaming;
  for (const Stage& stage : prepare->stages) claim(stage.name);
  const Kernel renamed = rename_tensors(*prepare, renaming);
  for (const Input& input : renamed.inputs) {
    if (prepare_.find_input(input.name) == nullptr)
      prepare_.inputs.push_back({input.name, kernel_.type_of(input.name)});
  }
  for (const Stage& stage : renamed.stages)
    prepare_.stages.push_back(with_shapes_of(kernel_, renamed, stage));
  std::ranges::copy(renamed.outputs, std::back_inserter(prepare_.outputs));
  return renaming;
}

std::vector<std::string> JointArguments::arguments() const {
  std::vector<std::string> names;
  for (const Input& input : kernel_.inputs) {
    if (read_.contains(input.name)) names.push_back(input.name);
  }
  std::ranges::copy(prepare_.outputs, std::back_inserter(names));
  std::ranges::copy(kernel_.outputs, std::back_inserter(names));
  return names;
}

std::optional<Kernel> JointArguments::prepare() const {
  return prepare_.outputs.empty() ? std::nullopt : std::optional(prepare_);
}

}  // namespace hone
