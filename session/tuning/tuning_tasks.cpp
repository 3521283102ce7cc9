#include "session/tuning/tuning_tasks.h"

#include <algorithm>

#include "compiler/backends/compile_kernel.h"
#include "compiler/kernel/text.h"
#include "session/model/stored_task.h"
#include "session/planning/other_targets.h"
#include "session/timing/profile.h"
#include "session/tuning/transfer.h"
#include "tuner/trial_task.h"

namespace hone {
namespace {

constexpr int winners_to_recheck = 3;
constexpr size_t background_tasks = 16;
constexpr size_t rows_from_each = 32;

std::vector<Observation> sample_task(const Database& database, const TaskSummary& summary) {
  std::vector<StoredTrial> trials = database.trials(summary.key);
  std::erase_if(trials, [](const StoredTrial& trial) {
    return trial.generator != generator_version || trial.measurement.failure != Failure::none;
  });
  const StoredTask& task = summary.task;
  std::vector<Observation> observations;
  try {
    const Space space(parse_kernel(task.kernel), task.target, space_options(task));
    for (size_t i = 0; i < trials.size(); i += 1 + trials.size() / rows_from_each) {
      observations.push_back(
          {space.estimate(parse_schedule(trials[i].schedule)), trials[i].measurement.ratio});
    }
  } catch (const InputError&) {
    return {};  // Another version stored it.
  }
  return observations;
}

}  // namespace

TuningTask load_task(const Database& database, const Model& model, const ModelTask& task,
                     uint64_t seed, bool retune) {
  const Kernel& kernel = task.kernel->kernel;
  const SpaceOptions options = space_options(model, *task.kernel, task.sizes);
  TuningTask loaded{
      .kernel = kernel,
      .options = options,
      .trial = describe_task(kernel, task.sizes, model.target, options.cold_constants, seed),
      .calls = task.calls,
      .operations = operations_and_bytes(kernel, options.sizes).first};
  const StoredTask stored = stored_task(model, task);
  loaded.suggestions = near_winners(database, stored);
  std::ranges::copy(nearest_winners(database, kernel, options, model.target),
                    std::back_inserter(loaded.suggestions));

  const std::string key = task_key(stored);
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

std::vector<std::vector<Observation>> load_background(
    const Database& database, const Model& model, const std::vector<std::string>& preferred_keys) {
  std::vector<TaskSummary> tasks = database.tasks_on(model.target, generator_version);
  const auto worth = [&](const TaskSummary& task) {
    return std::pair{std::count(preferred_keys.begin(), preferred_keys.end(), task.key),
                     task.records};
  };
  std::stable_sort(tasks.begin(), tasks.end(),
                   [&](const TaskSummary& a, const TaskSummary& b) { return worth(a) > worth(b); });
  std::vector<std::vector<Observation>> background;
  for (size_t i = 0; i < std::min(tasks.size(), background_tasks); ++i) {
    background.push_back(sample_task(database, tasks[i]));
  }
  return background;
}

}  // namespace hone
