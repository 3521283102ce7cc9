#include "session/tuning/tuning_run.h"

#include <utility>

#include "runtime/base/host_lock.h"
#include "session/base/deadline.h"
#include "session/problems/source/settings.h"

namespace hone {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr auto poll_interval = 50ms;
/// For runners to hand in the finished part of a batch that was stopped.
constexpr auto grace = 700ms;
constexpr int64_t least_pairs_to_report = 50;

std::optional<double> tau_to_report(const tuner::RankCorrelation& correlation) {
  if (correlation.pairs < least_pairs_to_report) return std::nullopt;
  return correlation.tau();
}

TaskReport report_on(const tuner::TaskTuner& task) {
  TaskReport report{.name = task.task().problem->key().name,
                    .calls = task.task().calls,
                    .operations = task.task().operations,
                    .trials = task.new_trials(),
                    .earlier_trials = task.earlier_trials(),
                    .has_converged = task.has_converged(),
                    .problem = task.error()};
  if (const auto leader = task.standings().leader()) {
    report.best_seconds = task.seconds();
    report.default_seconds = task.seconds() / leader->ratio;
    if (const std::optional<double> ratio = task.standings().ratio_of(task.task().given)) {
      report.given_seconds = task.seconds() * (*ratio / leader->ratio);
    }
  }
  return report;
}

}  // namespace

TuningRun::TuningRun(tuner::Tuner tuner, Fleet& fleet, Database& database,
                     const TuneOptions& options, Clock::time_point start)
    : tuner_(std::move(tuner)),
      fleet_(&fleet),
      database_(&database),
      options_(&options),
      start_(start) {
  for (const Failure failure :
       {Failure::build_error, Failure::compiler_bug, Failure::crash, Failure::timeout,
        Failure::wrong_result, Failure::runner_lost, Failure::out_of_memory}) {
    failed_[std::string(to_string(failure))] = 0;
  }
}

void TuningRun::run_until(Clock::time_point deadline, const Reserve& reserve) {
  const Clock::time_point began = Clock::now();
  // A token, because waiting for the host's lock must end at the deadline too.
  const Deadline over(deadline, options_->stop);

  Clock::time_point end = deadline;
  for (bool has_news = true; !over.has_passed(); has_news = take_result()) {
    if (has_news) end = deadline - reserve(model_time());
    if (Clock::now() >= end) break;
    if (has_news) {
      const bool is_closing = Clock::now() >= end - (end - began) / 8;
      hand_out(is_closing ? tuner::Tuner::Phase::closing : tuner::Tuner::Phase::searching,
               over.token());
      warn_of_lost_tasks();
    }
    if (out_.empty() && !over.has_passed()) return;
    if (options_->on_progress) options_->on_progress(report());
  }
  ran_out_of_time_ = !options_->stop.stop_requested();
  fleet_->stop_orders();
  for (end = Clock::now() + grace; !out_.empty() && Clock::now() < end;) take_result();
}

Seconds TuningRun::model_time() const {
  double seconds = 0;
  for (const tuner::TaskTuner& task : tuner_.tasks()) seconds += task.task().calls * task.seconds();
  return Seconds(seconds);
}

/// Spare batches wait at the tracker, so that no runner is idle while the search thinks.
void TuningRun::hand_out(tuner::Tuner::Phase phase, const std::stop_token& stop) {
  const int devices = fleet_->devices();
  tuner_.set_devices(devices);
  while (std::ssize(out_) < devices + (devices + 1) / 2) {
    std::optional<tuner::Assignment> assignment;
    {  // Submitting may build for a thin runner, which takes the lock again.
      const HostLock lock(HostLock::Purpose::work, stop);
      if (stop.stop_requested()) return;
      const auto began = Clock::now();
      assignment = tuner_.next(phase);
      search_time_ += Clock::now() - began;
    }
    if (!assignment) return;
    const StoredTask& task = task_of(*assignment).task().problem->key();
    const uint64_t number = fleet_->submit({assignment->batch,
                                            {.task_name = task.name,
                                             .structure = task.structure,
                                             .default_schedule = assignment->default_candidate,
                                             .conditions = task.conditions}});
    out_.emplace(number, std::move(*assignment));
  }
}

bool TuningRun::take_result() {
  const std::optional<FinishedOrder> finished = fleet_->wait(poll_interval);
  database_->follow_file();
  if (!finished) return false;
  if (!finished->trials.empty()) database_->add(finished->task, finished->trials);
  if (!out_.contains(finished->number)) return false;  // An earlier run gave up waiting for it.
  const tuner::Assignment assignment = std::move(out_.at(finished->number));
  out_.erase(finished->number);
  for (const Measurement& measurement : finished->result.measurements) {
    if (measurement.failure != Failure::none && measurement.failure != Failure::interrupted) {
      ++failed_[std::string(to_string(measurement.failure))];
    }
  }
  if (assignment.batch.task.is_foreign) {
    note_failed_settings(*finished);
  } else if (options_->on_warning) {
    warn_of_failures(assignment, *finished);
  }
  const Seconds gap = Clock::now() - std::exchange(last_result_, Clock::now());
  tuner_.tell(assignment, finished->result, gap.count() * fleet_->devices());
  warn_of_lost_tasks();
  return true;
}

void TuningRun::warn_of_lost_tasks() {
  for (const tuner::TaskTuner& task : tuner_.tasks()) {
    if (!task.error().empty() && lost_tasks_.insert(&task).second)
      options_->warn(
          fmt::format("cannot tune {}: {}", task.task().problem->key().name, task.error()));
  }
}

/// A constraint that is missing can fail thousands of settings in the same way.
void TuningRun::note_failed_settings(const FinishedOrder& finished) {
  constexpr int most_shown = 3;
  constexpr int most_kept = 25;
  for (const StoredTrial& trial : finished.trials) {
    if (trial.measurement.failure == Failure::none) continue;
    const FailedSetting failed{
        finished.task.name, source::in_one_line(source::parse_setting(trial.schedule)),
        std::string(to_string(trial.measurement.failure)), trial.measurement.detail};
    const auto earlier = std::ranges::count(failed_settings_, failed.cause, &FailedSetting::cause);
    if (earlier < most_kept) failed_settings_.push_back(failed);
    if (earlier < most_shown)
      options_->warn(fmt::format("{} with {}: {}: {}", failed.task, failed.setting, failed.cause,
                                 failed.message));
    if (earlier == most_shown)
      options_->warn(
          fmt::format("more settings fail with {}; `hone report` lists them", failed.cause));
  }
}

void TuningRun::warn_of_failures(const tuner::Assignment& assignment,
                                 const FinishedOrder& finished) const {
  const tuner::TaskTuner& task = task_of(assignment);
  const std::string& name = task.task().problem->key().name;
  for (const StoredTrial& trial : finished.trials) {
    const Failure failure = trial.measurement.failure;
    if (failure == Failure::none) continue;
    if (trial.schedule == task.task().given) {
      options_->on_warning(fmt::format("your schedule of {} failed ({}): {}", name,
                                       to_string(failure), trial.measurement.detail));
    }
    // A user's marks and tunables, and a plug-in's code, are not the compiler's work.
    if (parse_schedule(trial.schedule).form != Schedule::Form::staged &&
        failure != Failure::compiler_bug) {
      if (failure == Failure::interrupted || trial.schedule == task.task().given) continue;
      options_->on_warning(fmt::format("{} fails as `{}` ({}): {}", name,
                                       trial.schedule.substr(0, trial.schedule.find('\n')),
                                       to_string(failure), trial.measurement.detail));
      continue;
    }
    if (failure != Failure::wrong_result && failure != Failure::compiler_bug &&
        failure != Failure::crash) {
      continue;
    }
    options_->on_warning(
        fmt::format("COMPILER BUG ({}) in {}: {}\n  That schedule will not be used. Please report "
                    "it; to repeat it, run: hone db replay {}",
                    to_string(failure), name, trial.measurement.detail,
                    record_id(task_key(finished.task), trial.schedule)));
  }
}

TuneReport TuningRun::report() const {
  TuneReport report{.seconds = Seconds(Clock::now() - start_).count(),
                    .search_seconds = Seconds(search_time_).count(),
                    .failed = failed_,
                    .failed_settings = failed_settings_,
                    .ran_out_of_time = ran_out_of_time_};
  for (const tuner::TaskTuner& task : tuner_.tasks())
    report.trials += report.tasks.emplace_back(report_on(task)).trials;
  report.model_correlation = tau_to_report(tuner_.model_correlation());
  report.analytic_correlation = tau_to_report(tuner_.analytic_correlation());
  return report;
}

}  // namespace hone
