#include "compiler/schedule/family_sketch.h"

#include <utility>

#include "compiler/schedule/rewrites.h"

namespace hone {

Schedule outline_of(const Schedule& schedule) {
  Schedule outline{schedule.rewrites};
  for (const StageSchedule& stage : schedule.stages)
    outline.stages.push_back({stage.stage, stage.placement});
  return outline;
}

std::string family_name(std::string name, const Schedule& outline) {
  for (const std::string& rewrite : outline.rewrites) name += ", " + rewrite;
  for (const StageSchedule& stage : outline.stages) {
    if (stage.placement == StageSchedule::Placement::inlined) name += ", inline " + stage.stage;
  }
  return name;
}

Kernel apply_with_sure_rewrites(const Kernel& kernel, std::vector<std::string>& rewrites) {
  Kernel rewritten = apply_rewrites(kernel, rewrites);
  for (const auto& [name, apply] :
       {std::pair("factor_sums", &factor_sums), std::pair("merge_axes", &merge_axes)}) {
    if (!apply(rewritten)) continue;
    rewrites.emplace_back(name);
    rewritten = apply_rewrites(rewritten, {name});
  }
  return rewritten;
}

}  // namespace hone
