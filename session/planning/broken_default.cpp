#include "session/planning/broken_default.h"

#include <algorithm>

#include "compiler/backends/compile_kernel.h"

namespace hone {

bool has_broken_default(const Database& database, const std::string& task_key) {
  return std::ranges::any_of(database.trials(task_key), [](const StoredTrial& trial) {
    const Failure failure = trial.measurement.failure;
    if (!trial.is_default || trial.generator != generator_version) return false;
    return is_fault(failure) || (failure == Failure::timeout &&
                                 parse_schedule(trial.schedule).form == Schedule::Form::offloaded);
  });
}

}  // namespace hone
