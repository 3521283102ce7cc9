#include "compiler/schedule/edit_kernel.h"

#include <algorithm>

namespace hone {

std::string fresh_name(const Kernel& kernel, std::string wanted) {
  std::vector<std::string> taken = sizes_of(kernel);
  for (const Input& input : kernel.inputs) taken.push_back(input.name);
  for (const Stage& stage : kernel.stages) {
    taken.push_back(stage.name);
    for (const Axis& axis : stage.axes) taken.push_back(axis.name);
    for (const Axis& axis : stage.inner_axes) taken.push_back(axis.name);
  }
  while (std::ranges::find(taken, wanted) != taken.end()) wanted += '_';
  return wanted;
}

Expr value_at(const Stage& map, const std::vector<Expr>& indices) {
  Bindings positions;
  for (size_t d = 0; d < map.axes.size(); ++d) positions.emplace(map.axes[d].name, indices[d]);
  return substitute(map.value, positions);
}

std::optional<Kernel> expand_stages(const Kernel& kernel,
                                    const std::function<std::vector<Stage>(const Stage&)>& expand) {
  Kernel result = kernel;
  result.stages.clear();
  for (const Stage& stage : kernel.stages) {
    std::vector<Stage> stages = expand(stage);
    if (stages.empty()) stages = {stage};
    result.stages.insert(result.stages.end(), stages.begin(), stages.end());
  }
  if (result == kernel) return std::nullopt;
  return result;
}

}  // namespace hone
