#include "session/tuning/given_schedules.h"

#include "runtime/base/file.h"
#include "session/model/instructions.h"

namespace hone {
namespace {

/// A narrow schedule may pass its trial, but must not be stored for those who never allowed it.
void require_precision(const Model& model, const ModelKernel& kernel, const Schedule& schedule) {
  if (kernel.precision != ProductPrecision::full) return;
  for (const std::string& name : instructions_of(schedule)) {
    if (narrowing_instructions(model, kernel).contains(name))
      throw InputError("`{}` needs --precision tf32", name);
  }
}

}  // namespace

std::vector<std::string> read_given(const Model& model, const std::vector<ModelTask>& tasks,
                                    const std::vector<GivenSchedule>& schedules) {
  std::vector<std::string> given(tasks.size());
  for (const auto& [kernel, file] : schedules) {
    const std::string text = read_file(file, limits::small_file_bytes);
    bool found = false;
    for (size_t i = 0; i < tasks.size(); ++i) {
      const ModelTask& task = tasks[i];
      if (kernel.empty() ? model.kernels.size() > 1 : task.kernel->name != kernel) continue;
      found = true;
      try {
        const Schedule schedule = parse_schedule(text);
        Space(task.kernel->kernel, model.target, space_options(model, *task.kernel, task.sizes))
            .estimate(schedule);
        require_precision(model, *task.kernel, schedule);
        given[i] = to_text(schedule);
      } catch (const InputError& error) {
        throw InputError("{} is no schedule of {}: {}", file.string(), task.name, error.what());
      }
    }
    if (found) continue;
    std::string names;
    for (const ModelKernel& each : model.kernels) names += "\n  " + each.name;
    throw InputError("say which kernel {} is for, as KERNEL=FILE with one of:{}", file.string(),
                     names);
  }
  return given;
}

}  // namespace hone
