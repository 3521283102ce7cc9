#include "session/tuning/tuning_tasks.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "session/model/stored_task.h"
#include "session/problems/kernel/kernel_problem.h"
#include "session/problems/kinds.h"
#include "session/timing/profile.h"
#include "session/tuning/transfer.h"

namespace hone {
namespace {

constexpr int winners_to_recheck = 3;
constexpr size_t background_tasks = 16;
constexpr size_t rows_from_each = 32;

void add_sample(const Database& database, const TaskSummary& summary,
                tuner::Background& background) try {
  std::vector<StoredTrial> trials = database.trials(summary.key);
  std::erase_if(trials, [](const StoredTrial& trial) {
    return trial.generator != generator_version || trial.measurement.failure != Failure::none;
  });
  const std::unique_ptr<tuner::Problem> problem = problem_of(summary.task);
  std::vector<tuner::Observation> sample;
  for (size_t i = 0; i < trials.size(); i += 1 + trials.size() / rows_from_each)
    sample.push_back(
        {problem->estimate_candidate(trials[i].schedule), trials[i].measurement.ratio});
  background[problem->feature_set()].push_back(std::move(sample));
} catch (const InputError&) {  // NOLINT(bugprone-empty-catch): another version stored it.
}

}  // namespace

tuner::TuningTask load_task(const Database& database, std::shared_ptr<const tuner::Problem> problem,
                            bool retune) {
  const std::string key = task_key(problem->key());
  tuner::TuningTask loaded{.suggestions = near_winners(database, problem->key())};
  loaded.problem = std::move(problem);
  for (StoredTrial& trial : database.trials(key)) {
    const bool bars = trial.measurement.failure == Failure::wrong_result;
    if (trial.generator == generator_version && (!retune || bars)) {
      loaded.earlier.push_back({std::move(trial.schedule), std::move(trial.measurement)});
    }
  }
  for (Winner& winner : database.winners(key, generator_version, winners_to_recheck)) {
    loaded.to_recheck.push_back(std::move(winner.schedule));
  }
  return loaded;
}

tuner::TuningTask load_task(const Database& database, const Model& model, const ModelTask& task,
                            bool retune) {
  const Kernel& kernel = task.kernel->kernel;
  const SpaceOptions options = space_options(model, *task.kernel, task.sizes);
  tuner::TuningTask loaded = load_task(
      database, std::make_shared<KernelProblem>(stored_task(model, task), kernel), retune);
  loaded.calls = task.calls;
  loaded.operations = operations_and_bytes(kernel, options.sizes).first;
  for (const Schedule& winner : nearest_winners(database, kernel, options, model.target))
    loaded.suggestions.push_back(to_text(winner));
  return loaded;
}

tuner::Background load_background(const Database& database, const Target& target,
                                  const std::vector<tuner::TuningTask>& tasks) {
  std::set<std::string> preferred;
  for (const tuner::TuningTask& task : tasks) preferred.insert(task_key(task.problem->key()));
  std::vector<TaskSummary> stored = database.tasks_on(target, generator_version);
  std::ranges::stable_sort(stored, std::greater(), [&](const TaskSummary& task) {
    return std::pair{preferred.contains(task.key), task.records};
  });
  tuner::Background background;
  for (size_t i = 0; i < std::min(stored.size(), background_tasks); ++i)
    add_sample(database, stored[i], background);
  return background;
}

}  // namespace hone
