#include "api/tune.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "api/deadline.h"
#include "api/profile.h"
#include "api/remote.h"
#include "api/sharing.h"
#include "api/stored_task.h"
#include "api/trial_builder.h"
#include "api/tuning_run.h"
#include "api/tuning_tasks.h"
#include "api/verdict.h"
#include "compiler/codegen/compile_kernel.h"
#include "database/models.h"
#include "runtime/file.h"

namespace hone {
namespace {

using Clock = TuningRun::Clock;
using namespace std::chrono_literals;

/// The most of a time limit that comparing whole models may take.
constexpr double share_for_verdict = 0.15;

/// Measuring the roofline takes a second, which a shorter run would not win back.
constexpr auto least_time_for_roofline = 30s;

/// The canonical text of the schedule that the user gave for each task; empty where there is none.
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

/// One call of `tune`, from the loaded model to the verdict.
class Job {
 public:
  Job(Model model, const TuneOptions& options, Clock::time_point start)
      : options_(options),
        start_(start),
        deadline_(start + options.time.value_or(24h * 365)),
        model_(std::move(model)),
        tasks_(tasks_of(model_, options.compile.sizes)),
        given_(read_given(model_, tasks_, options.schedules)),
        database_(Database::open(options.compile.target.database,
                                 {deadline_, options.stop, [this](auto& text) { warn(text); }})) {}

  void remember_as(const std::string& name) {
    name_ = name;
    StoredModel stored{name, options_.compile.sizes};
    for (const ModelTask& task : tasks_) {
      const std::string key = task_key(stored_task(model_, task));
      own_keys_.insert(key);
      stored.parts.push_back({key, task.name, task.calls});
    }
    remember_model(database_, stored);
  }

  TuneReport search(Fleet& fleet) {
    if (!request().key.empty()) database_.remember_pool(request().key, fleet.target());
    share_until(deadline_);
    const std::optional<Roofline> roofline = roofline_to_stop_at();
    std::vector<StoredTask> stored;
    std::vector<TuningTask> loaded;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (!options_.schedules.empty() && given_[i].empty()) continue;
      const ModelTask& task = tasks_[i];
      stored.push_back(stored_task(model_, task));
      keys_.push_back(task_key(stored.back()));
      loaded.push_back(load_task(database_, model_, task, options_.seed, options_.retune));
      TuningTask& added = loaded.back();
      added.given = given_[i];
      if (roofline)
        added.least_seconds = least_time(added.kernel, added.options, *roofline).count();
    }
    const Verdict verdict(database_, model_);
    for (const std::string& key : keys_) {
      const std::vector<Winner> winners =
          verdict.obey(key, database_.winners(key, generator_version, INT_MAX));
      old_schedules_.push_back(winners.empty() ? "" : winners[0].schedule);
    }

    std::vector<std::vector<Observation>> background;
    if (options_.strategy == Strategy::model)
      background = load_background(database_, model_, keys_);
    Tuner tuner(std::move(loaded), std::move(background),
                {options_.strategy, options_.seed, options_.trials});
    TuningRun run(std::move(tuner), std::move(stored), fleet, database_, options_, start_);
    run.run_until(deadline_ - verdict_time().value_or(0s));
    for (size_t i = 0; i < keys_.size(); ++i) {
      if (old_schedules_[i].empty()) old_schedules_[i] = run.tuner().tasks()[i].default_schedule();
    }
    return run.report();
  }

  /// Times the whole model with the old and the new choices, and stores which to compile with.
  std::optional<ModelComparison> judge() {
    if (!verdict_time() || options_.stop.stop_requested()) return std::nullopt;
    std::vector<std::string> new_schedules;
    Verdict::Rejections changes;
    for (size_t i = 0; i < keys_.size(); ++i) {
      const std::optional<Winner> best = database_.best(keys_[i], generator_version);
      if (!best || old_schedules_[i].empty()) return std::nullopt;
      new_schedules.push_back(best->schedule);
      if (best->schedule != old_schedules_[i])
        changes[keys_[i]] = {best->schedule, old_schedules_[i]};
    }
    if (changes.empty() || has_barred(changes)) return std::nullopt;
    try {
      const auto comparison = compare_choices(model_, options_.compile.sizes, old_schedules_,
                                              new_schedules, deadline_ + 1s, options_.stop);
      if (!comparison) return std::nullopt;
      if (!comparison->keeps_old) changes.clear();
      Verdict(database_, model_).revise(database_, model_, *comparison, keys_, changes);
      return comparison;
    } catch (const InputError& error) {  // Not every model runs on random inputs.
      warn(fmt::format("cannot time the whole model: {}", error.what()));
      return std::nullopt;
    }
  }

  /// Leaves the results and the verdict where others find them.
  void publish() {
    database_.follow_file();
    if (!options_.stop.stop_requested()) share_until(deadline_ + 1500ms);
  }

 private:
  const FleetRequest& request() const { return options_.compile.target.fleet; }

  void warn(const std::string& message) const {
    if (options_.on_warning) options_.on_warning(message);
  }

  void share_until(Clock::time_point time) {
    if (request().tracker.empty()) return;
    const Deadline deadline(time, options_.stop);
    try {
      share_results(database_, model_, name_, request(), own_keys_, deadline.token());
    } catch (const DatabaseBusy&) {
      throw;
    } catch (const Error& error) {
      warn(fmt::format("results are stored here, but not with the tracker: {}", error.what()));
    }
    if (deadline.has_passed() && !options_.stop.stop_requested()) {
      warn(
          "time ran out while catching up with the tracker; the next command will go on with that");
    }
  }

  /// A GPU's driver stays out of this process, which may go on to fork other workers.
  bool runs_in_this_process() const { return request().key.empty() && !model_.target.gpu; }

  std::optional<Roofline> roofline_to_stop_at() const {
    if (!runs_in_this_process() || options_.trials || !options_.schedules.empty() ||
        deadline_ - start_ < least_time_for_roofline) {
      return std::nullopt;
    }
    const Deadline deadline(deadline_, options_.stop);
    try {
      return measure_roofline(model_.target, {.stop = deadline.token()});
    } catch (const Error&) {
      if (!deadline.has_passed()) throw;
      return std::nullopt;
    }
  }

  /// What to set aside for `judge`; nothing if there is to be no verdict.
  std::optional<Clock::duration> verdict_time() const {
    if (!runs_in_this_process() || !options_.schedules.empty()) return std::nullopt;
    const auto needed = time_to_compare(model_, options_.compile.sizes);
    if (needed > share_for_verdict * (deadline_ - start_)) return std::nullopt;
    return std::chrono::duration_cast<Clock::duration>(needed);
  }

  /// Whether an old choice has failed a trial, and so must not run in this process.
  bool has_barred(const Verdict::Rejections& changes) const {
    for (const auto& [key, schedules] : changes) {
      for (const StoredTrial& trial : database_.trials(key)) {
        if (trial.schedule == schedules.second && trial.measurement.failure != Failure::none) {
          return true;
        }
      }
    }
    return false;
  }

  const TuneOptions& options_;
  Clock::time_point start_;
  Clock::time_point deadline_;
  Model model_;
  std::vector<ModelTask> tasks_;
  std::vector<std::string> given_;
  Database database_;
  std::string name_;
  std::set<std::string> own_keys_;  ///< Of all the model's tasks.
  std::vector<std::string> keys_;   ///< Of the tasks being tuned, as `old_schedules_` are.
  std::vector<std::string> old_schedules_;
};

}  // namespace

TuneReport tune(const std::filesystem::path& model, const TuneOptions& options) try {
  const Clock::time_point start = Clock::now();
  const FleetRequest request = devices_for(options.compile.target);
  if (!request.key.empty() && !exists(model)) read_program(model);  // Before a long wait, say so.
  std::optional<Fleet> fleet;
  try {
    fleet.emplace(request, trial_builder(), options.stop,
                  options.time.value_or(Fleet::usual_patience));
  } catch (const Interrupted&) {
    return {.interrupted = true};
  }
  Model loaded = load_model(model, fleet->target_to_time());
  loaded.allow_winograd = options.compile.allow_winograd;
  loaded.warn = options.on_warning;
  Job job(std::move(loaded), options, start);
  job.remember_as(model.filename());
  TuneReport report = job.search(*fleet);
  fleet.reset();  // The worker's memory is needed for the two modules.
  report.comparison = job.judge();
  job.publish();
  report.interrupted = options.stop.stop_requested();
  report.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return report;
} catch (const DatabaseBusy&) {
  if (!options.stop.stop_requested()) throw;
  return {.interrupted = true};
}

}  // namespace hone
