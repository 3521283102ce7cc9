#include "session/tuning/tune.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "database/models.h"
#include "runtime/base/file.h"
#include "session/base/deadline.h"
#include "session/model/stored_task.h"
#include "session/planning/plan_kernels.h"
#include "session/planning/sync_model.h"
#include "session/planning/verdict.h"
#include "session/remote/pools.h"
#include "session/remote/trial_builder.h"
#include "session/running/inputs.h"
#include "session/timing/profile.h"
#include "session/tuning/model_check.h"
#include "session/tuning/tuning_run.h"
#include "session/tuning/tuning_tasks.h"

namespace hone {
namespace {

using Clock = TuningRun::Clock;
using Seconds = std::chrono::duration<double>;
using namespace std::chrono_literals;

/// The most of a time limit that checking the whole model may take.
constexpr double share_for_check = 0.6;
/// How far the check may overrun the time limit. With sharing its verdict, that stays under 2 s.
constexpr auto overrun = 1200ms;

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
        check_(model_, options.compile, options.inputs),
        tasks_(tasks_of(model_, check_.runs())),
        given_(read_given(model_, tasks_, options.schedules)),
        database_(Database::open(options.compile.target.database,
                                 {deadline_, options.stop, [this](auto& text) { warn(text); }})) {}

  void remember_as(const std::string& name) {
    name_ = name;
    StoredModel stored{name, sizes_by_name(options_.compile.sizes)};
    for (const ModelTask& task : tasks_) {
      const std::string key = task_key(stored_task(model_, task));
      own_keys_.insert(key);
      stored.parts.push_back({key, task.name, task.calls});
    }
    remember_model(database_, stored);
  }

  TuneReport search(Fleet& fleet) {
    if (!request().key.empty()) database_.remember_pool(request().key, fleet.target());
    sync_until(deadline_);
    const auto untunable = std::ranges::count(model_.kernels, false, &ModelKernel::tunable);
    if (untunable > 0 && options_.inputs.empty()) {
      warn(
          fmt::format("the sizes of {} kernels depend on data; to tune them, give a sample with "
                      "--input",
                      untunable));
    }
    const std::optional<Roofline> roofline = roofline_to_stop_at();
    std::vector<StoredTask> stored;
    std::vector<TuningTask> loaded;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (!options_.schedules.empty() && given_[i].empty()) continue;
      const ModelTask& task = tasks_[i];
      stored.push_back(stored_task(model_, task));
      keys_.push_back(task_key(stored.back()));
      runs_.push_back(task.runs);
      loaded.push_back(load_task(database_, model_, task, options_.seed, options_.retune));
      TuningTask& added = loaded.back();
      added.given = given_[i];
      if (roofline)
        added.least_seconds = least_time(added.kernel, added.options, *roofline).count();
    }
    hold_choices();

    std::vector<std::vector<Observation>> background;
    if (options_.strategy == Strategy::model)
      background = load_background(database_, model_, keys_);
    Tuner tuner(std::move(loaded), std::move(background),
                {options_.strategy, options_.seed, options_.trials});
    TuningRun run(std::move(tuner), std::move(stored), fleet, database_, options_, start_);
    run.run_until(deadline_, [&](Seconds run_time) {
      const Seconds needed = time_to_check(run_time) - overrun / 2;
      const bool fits = needed.count() > 0 && needed <= share_for_check * (deadline_ - start_);
      return fits ? std::chrono::duration_cast<Clock::duration>(needed) : 0s;
    });
    run_time_ = run.model_time();
    return run.report();
  }

  /// Times the whole model with the old and the new choices, and stores which to compile with.
  std::optional<ModelComparison> judge() {
    if (options_.stop.stop_requested()) return std::nullopt;
    const Clock::time_point began = Clock::now();
    const Deadline limit(deadline_ + overrun, options_.stop);
    try {
      if (time_to_check(run_time_) < 2 * (deadline_ + overrun - began))
        return compare(limit.token());
    } catch (const InputError& error) {
      warn(
          fmt::format("cannot run the whole model, so compiling keeps the earlier schedules; if it "
                      "refuses random inputs, give `hone tune` a sample with --input: {}",
                      error.what()));
      return std::nullopt;
    } catch (const Error&) {
      if (!limit.has_passed()) throw;
      if (options_.stop.stop_requested()) return std::nullopt;
      verdict_->time_to_check =
          std::max<Seconds>(verdict_->time_to_check, 1.5 * (Clock::now() - began));
    }
    if (model_.is_one_call()) return std::nullopt;
    verdict_->store(database_);
    warn(
        fmt::format("there was no time to check the whole model, so compiling keeps the earlier "
                    "schedules; run `hone tune` again with --time {:.0f}s or more",
                    std::ceil(2 * time_to_check(run_time_).count())));
    return std::nullopt;
  }

  /// Leaves the results and the verdict where others find them.
  void publish() {
    database_.follow_file();
    if (!options_.stop.stop_requested()) sync_until(deadline_ + overrun + 600ms);
  }

 private:
  const FleetRequest& request() const { return options_.compile.target.fleet; }

  void warn(const std::string& message) const {
    if (options_.on_warning) options_.on_warning(message);
  }

  void sync_until(Clock::time_point time) {
    if (request().tracker.empty()) return;
    const Deadline deadline(time, options_.stop);
    try {
      sync_model(database_, model_, name_, request(), own_keys_, deadline.token());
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

  /// However the run ends, no winner is compiled with until the whole model has been timed.
  void hold_choices() {
    verdict_.emplace(database_, model_);
    for (const std::string& key : keys_) {
      has_old_winners_ = has_old_winners_ || database_.best(key, generator_version);
      verdict_->hold(database_, key);
    }
    if (model_.is_one_call()) return;
    verdict_->store(database_);
    if (!request().key.empty())
      sync_until(deadline_);  // A pool's trials reach the tracker at once.
  }

  Seconds time_to_check(Seconds run_time) const {
    return std::max(check_.time_to_compare(run_time, has_old_winners_), verdict_->time_to_check);
  }

  /// Whether a default schedule has failed a trial, so that the untuned module is no yardstick.
  bool has_broken_default() const {
    return std::ranges::any_of(keys_, [&](const std::string& key) {
      return std::ranges::any_of(database_.trials(key), [](const StoredTrial& trial) {
        return trial.is_default && trial.generator == generator_version &&
               trial.measurement.failure != Failure::none && is_verdict(trial.measurement.failure);
      });
    });
  }

  std::optional<ModelComparison> compare(const std::stop_token& stop) {
    CompileOptions options = options_.compile;
    options.target.fleet.stop = stop;
    Verdict accepting = *verdict_;
    for (const std::string& key : keys_) accepting.accept(database_, key);
    std::optional<ModelComparison> comparison;
    if (!has_broken_default()) {
      comparison =
          check_.compare(has_old_winners_ ? plan_kernels(model_, options, database_, *verdict_)
                                          : std::vector<KernelPlan>{},
                         plan_kernels(model_, options, database_, accepting), stop);
    }
    settle(comparison.value_or(ModelComparison{}));
    return comparison;
  }

  /// A task goes back as far as any run that calls it must.
  void settle(const ModelComparison& comparison) {
    for (size_t i = 0; i < keys_.size(); ++i) {
      KeptSchedules kept = KeptSchedules::fresh;
      for (size_t run = 0; run < comparison.runs.size(); ++run) {
        if (runs_[i].contains(run)) kept = std::max(kept, comparison.runs[run].kept);
      }
      if (kept == KeptSchedules::fresh) {
        verdict_->accept(database_, keys_[i]);
      } else {
        verdict_->reject(database_, keys_[i], kept == KeptSchedules::untuned);
      }
    }
    verdict_->store(database_);
  }

  const TuneOptions& options_;
  Clock::time_point start_;
  Clock::time_point deadline_;
  Model model_;
  ModelCheck check_;
  std::vector<ModelTask> tasks_;
  std::vector<std::string> given_;
  Database database_;
  std::string name_;
  std::set<std::string> own_keys_;  ///< Of all the model's tasks.
  std::vector<std::string> keys_;   ///< Of the tasks being tuned, as `runs_` are.
  std::vector<std::set<size_t>> runs_;
  std::optional<Verdict> verdict_;
  bool has_old_winners_ = false;
  Seconds run_time_{};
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
  Model loaded = load_model(model, fleet->target_to_time(), inputs_named_by(options.inputs));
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
