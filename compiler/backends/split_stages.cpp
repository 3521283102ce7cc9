#include "compiler/backends/split_stages.h"

#include "compiler/schedule/nest.h"

namespace hone {
namespace {

/// The part of `kernel` that makes `outputs`, from those of `given` that it needs.
std::optional<Kernel> part_for(const Kernel& kernel, const std::vector<std::string>& outputs,
                               const std::set<std::string>& given) {
  if (outputs.empty()) return std::nullopt;
  Kernel part{kernel.name, {}, kernel.stages, outputs};
  std::erase_if(part.stages, [&](const Stage& stage) { return given.contains(stage.name); });
  part = remove_unused_stages(part);
  for (const Stage& stage : part.stages) {
    for (const Expr& expr : stage.expressions()) {
      for (const Expr& access : loads_of(expr)) {
        if (part.find_stage(access->name) == nullptr && part.find_input(access->name) == nullptr)
          part.inputs.push_back({access->name, kernel.type_of(access->name)});
      }
    }
  }
  return part;
}

}  // namespace

SplitStages split_stages(const Kernel& kernel, const std::set<std::string>& wanted) {
  const std::set<std::string> constants = constants_of(kernel);
  std::vector<std::string> late;
  for (const Stage& stage : kernel.stages) {
    if (wanted.contains(stage.name) && !constants.contains(stage.name)) late.push_back(stage.name);
  }
  SplitStages split{.at_call = part_for(kernel, late, constants)};
  std::vector<std::string> early;
  for (const Stage& stage : kernel.stages) {
    const bool is_read = split.at_call && split.at_call->find_input(stage.name) != nullptr;
    if (constants.contains(stage.name) && (is_read || wanted.contains(stage.name)))
      early.push_back(stage.name);
  }
  split.prepare = part_for(kernel, early, {});
  return split;
}

Schedule usual_schedule(const Kernel& kernel, Target target) {
  target.accelerator.reset();
  return default_schedule(kernel, target, {.accuracy = Accuracy::reorders});
}

}  // namespace hone
