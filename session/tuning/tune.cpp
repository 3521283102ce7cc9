#include "session/tuning/tune.h"

#include <algorithm>
#include <set>
#include <utility>

#include "database/models.h"
#include "runtime/devices/traits.h"
#include "session/base/deadline.h"
#include "session/instructions/check.h"
#include "session/model/instructions.h"
#include "session/model/kernel_text.h"
#include "session/model/stored_task.h"
#include "session/planning/sync_model.h"
#include "session/problems/kinds.h"
#include "session/remote/pools.h"
#include "session/running/inputs.h"
#include "session/timing/profile.h"
#include "session/tuning/judge.h"
#include "session/tuning/tuning_run.h"
#include "session/tuning/tuning_tasks.h"

namespace hone {
namespace {

using Clock = TuningRun::Clock;
using Seconds = std::chrono::duration<double>;
using namespace std::chrono_literals;

constexpr auto no_time_limit = 24h * 365;

/// The most of a time limit that checking the whole model may take.
constexpr double share_for_check = 0.6;
/// A busy machine slows the check, and a late check wastes the whole run. So up to this share more
/// is set aside for it.
constexpr double share_for_margin = 0.1;
/// How far the check may overrun the time limit. With syncing its verdict, that stays under 2 s.
constexpr auto overrun = 1200ms;

/// Measuring the roofline takes a second, which a shorter run would not win back.
constexpr auto least_time_for_roofline = 30s;

/// One call of `tune`, from the loaded model to the verdict.
class Job {
 public:
  Job(Model model, const TuneOptions& options, Clock::time_point start)
      : options_(options),
        start_(start),
        deadline_(start + options.time.value_or(no_time_limit)),
        model_(std::move(model)),
        check_(model_, options.compile, options.inputs, options.generation),
        tasks_(tasks_of(model_, check_.runs())),
        given_(read_given(model_, tasks_, options.schedules)),
        database_(Database::open(
            options.compile.target.database,
            {deadline_, options.stop, [this](auto& text) { options_.warn(text); }})) {}

  void remember_as(const std::string& name) {
    stored_ = {name, sizes_by_name(options_.compile.sizes)};
    for (const ModelTask& task : tasks_) {
      const std::string key = task_key(stored_task(model_, task));
      own_keys_.insert(key);
      stored_.parts.push_back({key, task.name, task.calls, describe_sources(task.kernel->sources)});
    }
    remember_model(database_, stored_);
  }

  TuneReport search(Fleet& fleet) {
    if (!request().key.empty()) database_.remember_pool(request().key, fleet.target());
    sync_until(deadline_);
    const auto untunable = std::ranges::count_if(model_.kernels, &ModelKernel::depends_on_data);
    if (untunable > 0 && options_.inputs.empty()) {
      options_.warn(
          fmt::format("the sizes of {} kernels depend on data; to tune them, give a sample with "
                      "--input",
                      untunable));
    }
    std::vector<tuner::TuningTask> loaded = load_tasks();
    judge_.emplace(model_, tuned_, check_, database_, options_);
    // A pool's trials reach the tracker at once, so what the judge holds back must be there first.
    if (!model_.is_one_call() && !request().key.empty()) sync_until(deadline_);

    tuner::Background background;
    if (options_.strategy == tuner::Strategy::model)
      background = load_background(database_, model_.target, loaded);
    tuner::Tuner tuner(std::move(loaded), std::move(background),
                       {options_.strategy, options_.seed, options_.trials});
    TuningRun run(std::move(tuner), fleet, database_, options_, start_);
    run.run_until(deadline_, [&](Seconds run_time) {
      const Seconds whole = deadline_ - start_;
      const Seconds expected = judge_->time_needed(run_time);
      const Seconds needed = expected - overrun / 2;
      if (needed > share_for_check * whole) return Clock::duration::zero();
      const Seconds margin = std::min(2 * expected, share_for_margin * whole);
      return std::chrono::duration_cast<Clock::duration>(std::max(needed + margin, Seconds{}));
    });
    run_time_ = run.model_time();
    return run.report();
  }

  std::optional<ModelComparison> judge() {
    std::optional<ModelComparison> timed = judge_.value().decide(run_time_, deadline_ + overrun);
    for (const ModelComparison::Run& run : timed.value_or(ModelComparison()).runs) {
      stored_.timings.push_back(
          {run.sizes, run.untuned_seconds, run.old_seconds, run.new_seconds, name_of(run.kept)});
    }
    if (timed) remember_model(database_, stored_);
    return timed;
  }

  /// Leaves the results and the verdict where others find them.
  void publish() {
    database_.follow_file();
    if (!options_.stop.stop_requested()) sync_until(deadline_ + overrun + 600ms);
  }

 private:
  const FleetRequest& request() const { return options_.compile.target.fleet; }

  /// Those that are to be tuned, which it also notes in `tuned_`.
  std::vector<tuner::TuningTask> load_tasks() {
    const std::optional<Roofline> roofline = roofline_to_stop_at();
    std::vector<tuner::TuningTask> loaded;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (!options_.schedules.empty() && given_[i].empty()) continue;
      const ModelTask& task = tuned_.emplace_back(tasks_[i]);
      tuner::TuningTask& added =
          loaded.emplace_back(load_task(database_, model_, task, options_.retune));
      added.given = given_[i];
      if (!roofline) continue;
      const SpaceOptions options = space_options(model_, *task.kernel, task.sizes);
      added.least_seconds = least_time(task.kernel->kernel, options, *roofline).count();
    }
    return loaded;
  }

  void sync_until(Clock::time_point time) {
    if (request().tracker.empty()) return;
    const Deadline deadline(time, options_.stop);
    try {
      sync_model(database_, model_, stored_.name, request(), own_keys_, deadline.token());
    } catch (const DatabaseBusy&) {
      throw;
    } catch (const Error& error) {
      options_.warn(
          fmt::format("results are stored here, but not with the tracker: {}", error.what()));
    }
    if (deadline.has_passed() && !options_.stop.stop_requested()) {
      options_.warn(
          "time ran out while catching up with the tracker; the next command will go on with that");
    }
  }

  /// A driver stays out of this process, which may go on to fork other workers.
  bool runs_in_this_process() const {
    return request().key.empty() && !traits_of(model_.target).has_driver;
  }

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

  const TuneOptions& options_;
  Clock::time_point start_;
  Clock::time_point deadline_;
  Model model_;
  ModelCheck check_;
  std::vector<ModelTask> tasks_;
  std::vector<std::string> given_;
  Database database_;
  StoredModel stored_;
  std::set<std::string> own_keys_;  ///< Of all the model's tasks.
  std::vector<ModelTask> tuned_;
  std::optional<Judge> judge_;
  Seconds run_time_{};
};

/// A pool may be busy for longer than the whole run may take.
bool checks_in_time(Model& model, Fleet& fleet, const TuneOptions& options,
                    Clock::time_point start) {
  const Deadline deadline(start + options.time.value_or(no_time_limit), options.stop);
  try {
    check_instructions(model, [&] { return &fleet; }, deadline.token());
    return true;
  } catch (const Error&) {
    if (!deadline.has_passed()) throw;
    return false;
  }
}

}  // namespace

TuneReport tune(const std::filesystem::path& model, const TuneOptions& options) try {
  const Clock::time_point start = Clock::now();
  const FleetRequest request = devices_for(options.compile.target);
  if (!request.key.empty() && !exists(model)) read_program(model);  // Before a long wait, say so.
  std::optional<Fleet> fleet;
  try {
    fleet.emplace(request, build_trial, options.stop, options.time.value_or(Fleet::usual_patience));
  } catch (const Interrupted&) {
    return {.interrupted = true};
  }
  Model loaded = prepare_model(read_program(model, inputs_named_by(options.inputs)),
                               fleet->target_to_time(), {.precision = options.compile.precision});
  loaded.accuracy = options.compile.accuracy;
  loaded.warn = options.on_warning;
  allow_tf32(loaded);
  if (!checks_in_time(loaded, *fleet, options, start)) {
    if (options.stop.stop_requested()) return {.interrupted = true};
    throw Error("time ran out while the matrix instructions were being checked");
  }
  Job job(std::move(loaded), options, start);
  job.remember_as(model.filename());
  TuneReport report = job.search(*fleet);
  fleet.reset();  // The worker's memory is needed for the two modules.
  report.has_searched = true;
  if (options.on_progress) options.on_progress(report);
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
