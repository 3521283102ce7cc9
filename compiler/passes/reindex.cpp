#include "compiler/passes/reindex.h"

#include <utility>

#include "compiler/kernel/rename.h"
#include "compiler/kernel/simplify.h"
#include "compiler/passes/access.h"

namespace hone {

std::vector<Expr> reindex(const std::vector<Expr>& indices, const Shape& from, const Shape& to) {
  std::vector<Expr> result(to.size());
  size_t done = 0;
  Expr offset = 0;
  Expr run = 1;
  for (size_t dim = 0; dim < from.size(); ++dim) {
    if (from[dim] == 1) continue;
    offset = offset * from[dim] + indices[dim];
    run = simplify(run * from[dim]);
    size_t end = done;
    for (Expr product = 1; end < to.size() && product != run; ++end)
      product = simplify(product * to[end]);
    if (element_count({to.begin() + std::ptrdiff_t(done), to.begin() + std::ptrdiff_t(end)}) != run)
      continue;
    while (to[done] == 1) ++done;
    for (size_t i = end - 1; i > done; --i) {
      result[i] = offset % to[i];
      offset = offset / to[i];
    }
    result[done] = std::exchange(offset, 0);
    done = end;
    run = 1;
  }
  return result;
}

Kernel avoid_sizes_of(const Kernel& other, const Kernel& kernel) {
  Bindings sizes;
  for (const std::string& size : sizes_of(other)) sizes.emplace(size, variable(size));
  return sizes.empty() ? kernel : bind_sizes(kernel, sizes);
}

Kernel reshape_input(Kernel kernel, size_t input, const Shape& shape, const IndexMap& place) {
  const auto redirect = [&](const Expr& expr) {
    if (expr->op != Op::load || expr->name != kernel.inputs[input].name) return expr;
    return load(expr->name, expr->dtype, place(expr->args));
  };
  for (Stage& stage : kernel.stages) {
    stage = stage.with_expressions([&](const Expr& expr) { return rewrite(expr, redirect); });
  }
  kernel.inputs[input].type.shape = shape;
  return kernel;
}

std::optional<Kernel> reshape_output(const Kernel& kernel, const Shape& shape, Inputs inputs) {
  const auto can_follow = [&](const std::string& tensor) {
    const Stage* stage = kernel.find_stage(tensor);
    if (stage == nullptr) return inputs == Inputs::reshaped;
    return stage->kind == Stage::Kind::map || stage->kind == Stage::Kind::reduce;
  };
  if (kernel.outputs.size() != 1 || !can_follow(kernel.outputs[0])) return std::nullopt;
  const Shape old_shape = kernel.type_of(kernel.outputs[0]).shape;
  if (element_count(old_shape) != element_count(shape) || element_count(shape) == 0)
    return std::nullopt;

  NameSupply names;
  for (const std::string& size : sizes_of(kernel)) names.reserve(size);
  for (const Expr& extent : shape) {
    for (const std::string& size : variables_of(extent)) names.reserve(size);
  }
  for (const Stage& stage : kernel.stages) {
    for (const Axis& axis : stage.inner_axes) names.reserve(axis.name);
  }
  std::vector<Axis> axes;
  for (const Expr& extent : shape)
    axes.push_back({names.fresh("i" + std::to_string(axes.size())), extent});
  const std::vector<Expr> old_indices = reindex(variables_for(axes), shape, old_shape);

  Kernel result = kernel;
  std::set<std::string> reshaped = {kernel.outputs[0]};
  for (size_t i = result.stages.size(); i-- > 0;) {
    Stage& stage = result.stages[i];
    if (!reshaped.contains(stage.name)) continue;
    Bindings place;
    for (size_t dim = 0; dim < old_indices.size(); ++dim)
      place.emplace(stage.axes[dim].name, old_indices[dim]);
    stage.axes = axes;
    stage.value = rewrite(substitute(stage.value, place), [&](const Expr& node) {
      if (node->op != Op::load || !can_follow(node->name)) return node;
      const std::optional<StageLoad> access = sole_access(kernel, node->name);
      if (!access || !is_identity(*access, kernel.type_of(node->name).shape)) return node;
      reshaped.insert(node->name);
      return load(node->name, node->dtype, variables_for(axes));
    });
  }
  for (Input& input : result.inputs) {
    if (reshaped.contains(input.name)) input.type.shape = shape;
  }
  return simplify(result);
}

}  // namespace hone
