#include "compiler/backends/plain.h"

#include "compiler/backends/backend.h"
#include "compiler/schedule/rewrites/rewrites.h"
#include "compiler/schedule/setting.h"

namespace hone {
namespace {

Schedule stage_by_stage(const Kernel& kernel, const Target& target,
                        const std::vector<std::string>& rewrites, SimpleLoops kind) {
  if (kernel.procedure) return schedule_of(Schedule::Form::serial, kernel.procedure->tunables);
  const Kernel rewritten = apply_rewrites(kernel, rewrites);
  const std::set<std::string> constants = constants_of(rewritten);
  Schedule schedule{rewrites};
  for (const Stage& stage : rewritten.stages) {
    if (!constants.contains(stage.name)) schedule.stages.push_back({stage.name});
  }
  const Structure structure = structure_of(rewritten, schedule.stages);
  for (size_t i = 0; i < structure.nests.size(); ++i)
    schedule.stages[i] =
        backend_for(target).simple_loops(structure, structure.nests[i], target, kind);
  return schedule;
}

std::vector<std::string> precise_rewrites(const Kernel& kernel, const Target& target) {
  std::vector<std::string> names;
  if (!capabilities_of(target).has_f64) return names;
  for (const Rewrite* row : matching_rewrites(kernel, Rewrite::Purpose::precision))
    names.push_back(row->name);
  return names;
}

}  // namespace

Schedule plain_schedule(const Kernel& kernel, const Target& target) {
  return stage_by_stage(kernel, target, precise_rewrites(kernel, target), SimpleLoops::plain);
}

Schedule scalar_schedule(const Kernel& kernel, const Target& target) {
  return stage_by_stage(kernel, target, precise_rewrites(kernel, target), SimpleLoops::scalar);
}

Schedule quick_schedule(const Kernel& kernel, const Target& target) {
  return stage_by_stage(kernel, target, {}, SimpleLoops::quick);
}

}  // namespace hone
