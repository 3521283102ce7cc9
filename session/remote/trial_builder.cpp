#include "session/remote/trial_builder.h"

#include "compiler/emit/llvm/contain_crash.h"
#include "compiler/kernel/text.h"
#include "compiler/module/trial_module.h"
#include "compiler/schedule/plain.h"

namespace hone {

TrialBuilder trial_builder() {
  return [](const TrialTask& task, const std::string& text) {
    const Kernel kernel = parse_kernel(task.kernel);
    const Schedule schedule = parse_schedule(text);
    try {
      return build_trial_module(kernel, schedule, task.target, task.sizes);
    } catch (const LlvmCrash& crash) {
      if (schedule != plain_schedule(kernel, task.target)) throw BrokenInvariant(crash.what());
    }
    // Losing the reference would cost every schedule of the task.
    return build_trial_module(kernel, scalar_schedule(kernel, task.target), task.target,
                              task.sizes);
  };
}

}  // namespace hone
