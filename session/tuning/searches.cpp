#include "session/tuning/searches.h"

#include <algorithm>
#include <utility>

#include "compiler/backends/settings.h"
#include "runtime/devices/traits.h"
#include "session/base/deadline.h"
#include "session/model/stored_task.h"
#include "session/timing/profile.h"
#include "session/tuning/tuning_tasks.h"

namespace hone {
namespace {

/// Measuring the roofline takes a second, which a shorter run would not win back.
constexpr std::chrono::seconds least_time_for_roofline{30};

}  // namespace

void Searches::run(Fleet& fleet, const std::vector<Task>& tasks, Clock::time_point until,
                   const TuningRun::Reserve& reserve) {
  std::vector<tuner::TuningTask> loaded;
  std::vector<std::string> keys;
  size_t listed = 0;
  if (!roofline_ && !tasks.empty()) roofline_ = roofline_to_stop_at(tasks[0].model->target);
  for (const auto& [model, task, given] : tasks) {
    const std::string key = task_key(stored_task(*model, task));
    if (std::ranges::count(keys, key) > 0) continue;
    keys.push_back(key);
    listed += model == tasks[0].model ? 1 : 0;
    const bool afresh = options_.retune && !trials_.contains(key);
    tuner::TuningTask& added = loaded.emplace_back(load_task(database_, *model, task, afresh));
    added.given = given;
    if (!roofline_ || settings_of(task.kernel->kernel, model->target)) continue;
    const SpaceOptions options = space_options(*model, *task.kernel, task.sizes);
    added.least_seconds = least_time(task.kernel->kernel, options, *roofline_).count();
  }
  tuner::Background background;
  if (options_.strategy == tuner::Strategy::model && !tasks.empty())
    background = load_background(database_, tasks[0].model->target, loaded);

  TuneOptions options = options_;
  if (options_.on_progress) {
    options.on_progress = [&](TuneReport report) {
      report.tasks.resize(listed);
      options_.on_progress(with_earlier(std::move(report), keys));
    };
  }
  TuningRun run(
      {std::move(loaded), std::move(background), {options.strategy, options.seed, options.trials}},
      fleet, database_, options, start_);
  run.run_until(until, reserve);
  model_time_ = run.model_time();
  report_ = with_earlier(run.report(), keys);
  for (size_t i = 0; i < keys.size(); ++i) trials_[keys[i]] = report_.tasks[i].trials;
  report_.tasks.resize(listed);
}

TuneReport Searches::report() const {
  TuneReport report = report_;
  report.seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  return report;
}

/// It is measured only on this machine's CPU. A driver stays out of this process, which may go on
/// to fork other workers.
std::optional<Roofline> Searches::roofline_to_stop_at(const Target& target) const {
  if (!options_.compile.target.fleet.key.empty() || traits_of(target).has_driver ||
      options_.trials || !options_.schedules.empty() ||
      deadline_ - start_ < least_time_for_roofline) {
    return std::nullopt;
  }
  const Deadline deadline(deadline_, options_.stop);
  try {
    return measure_roofline(target, {.stop = deadline.token()});
  } catch (const Error&) {
    if (!deadline.has_passed()) throw;
    return std::nullopt;
  }
}

TuneReport Searches::with_earlier(TuneReport report, const std::vector<std::string>& keys) const {
  report.trials += report_.trials;
  report.search_seconds += report_.search_seconds;
  for (const auto& [cause, count] : report_.failed) report.failed[cause] += count;
  for (size_t i = 0; i < report.tasks.size(); ++i) {
    const auto earlier = trials_.find(keys[i]);
    if (earlier == trials_.end()) continue;
    TaskReport& task = report.tasks[i];
    task.trials += earlier->second;
    task.earlier_trials -= std::min(task.earlier_trials, earlier->second);
  }
  return report;
}

}  // namespace hone
