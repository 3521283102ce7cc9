#include "api/trial_builder.h"

#include "compiler/kernel/text.h"
#include "compiler/module/trial_module.h"

namespace hone {

TrialBuilder trial_builder() {
  return [](const TrialTask& task, const std::string& schedule) {
    return build_trial_module(parse_kernel(task.kernel), parse_schedule(schedule), task.target,
                              task.sizes);
  };
}

}  // namespace hone
