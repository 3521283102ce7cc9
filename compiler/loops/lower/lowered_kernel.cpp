#include "compiler/loops/lower/lowered_kernel.h"

#include <algorithm>
#include <set>

#include "compiler/schedule/nest.h"

namespace hone {

std::optional<Kernel> constant_part(const Structure& structure) {
  Kernel part{structure.kernel.name + "_prepare"};
  for (const Stage& stage : structure.kernel.stages) {
    if (structure.constants.contains(stage.name)) part.stages.push_back(stage);
  }
  for (const Nest& nest : structure.nests) {
    for (const Expr& access : nest.loads()) {
      if (part.find_stage(access->name) != nullptr && !part.is_output(access->name))
        part.outputs.push_back(access->name);
    }
  }
  if (part.outputs.empty()) return std::nullopt;
  part = remove_unused_stages(part);
  std::set<std::string> used;
  for (const Stage& stage : part.stages) {
    for (const Expr& expr : stage.expressions()) {
      for (const Expr& access : loads_of(expr)) used.insert(access->name);
    }
  }
  for (const Input& input : structure.kernel.inputs) {
    if (used.contains(input.name)) part.inputs.push_back({input.name, input.type});
  }
  return part;
}

std::vector<Buffer> argument_buffers(const Structure& structure,
                                     const std::optional<Kernel>& prepare,
                                     DType (*stored_as)(DType)) {
  std::set<std::string> used;
  for (const Nest& nest : structure.nests) {
    for (const Expr& access : nest.loads()) used.insert(access->name);
  }
  std::vector<Buffer> buffers;
  const auto add = [&](const std::string& name, Buffer::Scope scope) {
    const TensorType type = structure.kernel.type_of(name);
    buffers.push_back({name, scope, stored_as(type.dtype), element_count(type.shape)});
  };
  for (const Input& input : structure.kernel.inputs) {
    if (used.contains(input.name)) add(input.name, Buffer::Scope::input);
  }
  if (prepare) {
    for (const std::string& constant : prepare->outputs) add(constant, Buffer::Scope::input);
  }
  for (const std::string& output : structure.kernel.outputs) add(output, Buffer::Scope::output);
  return buffers;
}

}  // namespace hone
