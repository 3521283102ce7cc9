#include "tuner/task_tuner.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "compiler/schedule/plain.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

/// A smaller gain does not count as progress.
constexpr double least_gain = 0.01;
constexpr int64_t trials_before_descent = 64;
constexpr int64_t trials_before_rematch = 8;
/// A neighbour's load moves the ratio of two schedules by less than this.
constexpr double beyond_doubt = 0.15;
constexpr int64_t least_patience = 240;
/// Loads, stores and tails keep the best code this far above the roofline's time.
constexpr double roofline_margin = 1.06;
/// Of a scalar loop on a small board. It only sets time limits and the order of first visits.
constexpr double slow_operations_per_second = 2e7;
constexpr double usual_operations_per_second = 3e10;

}  // namespace

TaskTuner::TaskTuner(TuningTask task, Strategy strategy, uint64_t seed)
    : task_(std::move(task)), strategy_(strategy), seed_(seed), queue_(task_.to_recheck) {
  // A trial that timed out or was cut short may be tried again.
  std::erase_if(task_.earlier,
                [](const EarlierTrial& trial) { return !is_verdict(trial.measurement.failure); });
  std::set<std::string_view> schedules;
  for (const auto& [schedule, measurement] : task_.earlier) {
    standings_.record(schedule, measurement);
    schedules.insert(schedule);
  }
  earlier_trials_ = std::ssize(schedules);
  std::erase_if(queue_, [&](const std::string& schedule) { return schedules.contains(schedule); });
  if (!task_.given.empty()) queue_ = {task_.given};
  leader_seconds_ = standings_.leader_seconds();
  if (const auto leader = standings_.leader()) ratio_at_gain_ = leader->ratio;
}

Search& TaskTuner::search() {
  if (search_) return *search_;
  search_.emplace(Space(task_.kernel, task_.trial.target, task_.options), task_.suggestions,
                  strategy_, seed_);
  for (const EarlierTrial& trial : std::exchange(task_.earlier, {})) {
    search_->tell(trial.schedule, standings_.ratio_of(trial.schedule));
  }
  plain_schedule_ = to_text(plain_schedule(task_.kernel, task_.trial.target));
  baseline_ = search_->default_schedule();
  if (!standings_.leader()) {
    std::erase(queue_, baseline_);
    queue_.insert(queue_.begin(), baseline_);
  }
  for (const std::string& schedule : queue_) search_->tell(schedule, std::nullopt);
  return *search_;
}

Assignment TaskTuner::start_assignment() {
  search();
  const auto leader = standings_.leader().value_or(Standings::Leader{baseline_});
  const std::chrono::duration<double> slowest(task_.operations / slow_operations_per_second);
  return {.batch = {.task = task_.trial,
                    .plain = {plain_schedule_},
                    .incumbent = {leader.schedule},
                    .incumbent_ratio = leader.ratio,
                    .call_limit = 1s,
                    .reference_limit = 10s + std::chrono::ceil<std::chrono::milliseconds>(slowest)},
          .default_schedule = search_->default_schedule()};
}

std::optional<Assignment> TaskTuner::explore(size_t count, bool closing, size_t effort,
                                             const CostModel& model) {
  Assignment assignment = start_assignment();
  std::vector<TrialCode>& candidates = assignment.batch.candidates;
  for (; !queue_.empty() && candidates.size() < count; queue_.erase(queue_.begin())) {
    candidates.push_back({queue_.front()});
  }
  const size_t room = task_.given.empty() ? count - candidates.size() : 0;
  if (room > 0 && (closing || is_at_roofline() || trials_since_gain() >= trials_before_descent)) {
    assignment.proposals = search_->descend(room, model);
    is_local_minimum_ = assignment.proposals.empty();
  }
  if (room > 0 && assignment.proposals.empty()) {
    assignment.proposals = search_->propose(room, effort, model);
  }
  for (const Proposal& proposal : assignment.proposals) candidates.push_back({proposal.schedule});
  is_exhausted_ = candidates.empty();
  if (is_exhausted_) return std::nullopt;
  trials_out_ += std::ssize(candidates);
  return assignment;
}

std::optional<Assignment> TaskTuner::confirm(bool close_calls) {
  if (is_confirming_ || !problem_.empty()) return std::nullopt;
  if (dethroned_) {
    if (!close_calls && new_trials_ < trials_at_takeover_ + trials_before_rematch)
      return std::nullopt;
    return rematch();
  }
  // A first timing is good to 2 or 3%. While the search goes on, a smaller lead can wait.
  std::vector<std::string> finalists = standings_.challengers(close_calls ? 1.005 : 0.975, 2);
  if (!task_.given.empty()) {  // Its author wants a good timing even of a loser.
    finalists = standings_.challengers(INFINITY, SIZE_MAX);
    std::erase_if(finalists, [&](const std::string& schedule) { return schedule != task_.given; });
  }
  if (finalists.empty()) return std::nullopt;
  Assignment assignment = start_assignment();
  assignment.batch.confirm = true;
  for (const std::string& schedule : finalists) assignment.batch.candidates.push_back({schedule});
  is_confirming_ = true;
  return assignment;
}

/// What else runs on a device changes how two schedules compare, for seconds at a time. Picking the
/// winner of each moment would ratchet the ratios down, so a new leader must win again later.
Assignment TaskTuner::rematch() {
  Assignment assignment = start_assignment();
  TrialBatch& batch = assignment.batch;
  batch.confirm = true;
  batch.candidates = {batch.incumbent};
  batch.incumbent = {dethroned_.value().schedule};
  batch.incumbent_ratio = dethroned_.value().ratio;
  dethroned_.reset();
  is_confirming_ = is_rematch_ = true;
  return assignment;
}

int64_t TaskTuner::tell(const Assignment& assignment, const BatchResult& result, double seconds) {
  const TrialBatch& batch = assignment.batch;
  if (batch.confirm) {
    is_confirming_ = false;
  } else {
    trials_out_ -= std::ssize(batch.candidates);
  }
  if (result.incumbent_failed) {
    replace_incumbent(batch.incumbent.schedule, result.problem);
  } else if (!result.problem.empty()) {
    problem_ = result.problem;
  }

  const int64_t before = new_trials_;
  for (size_t i = 0; i < batch.candidates.size(); ++i) {
    const std::string& schedule = batch.candidates[i].schedule;
    if (i < result.measurements.size() && result.measurements[i].failure != Failure::interrupted) {
      record(schedule, result.measurements[i]);
      if (!batch.confirm) ++new_trials_;
    } else if (!batch.confirm) {
      if (std::count(queue_.begin(), queue_.end(), schedule) == 0) queue_.push_back(schedule);
      is_exhausted_ = false;
    }
  }
  const int64_t done = new_trials_ - before;
  if (done > 0 && before > 0) {  // The first batch also pays for the reference.
    const double each = seconds / static_cast<double>(done);
    trial_seconds_ = 0.7 * trial_seconds_.value_or(each) + 0.3 * each;
  }
  follow_leader(batch);
  return done;
}

void TaskTuner::follow_leader(const TrialBatch& batch) {
  leader_seconds_ = standings_.leader_seconds();
  const std::optional<Standings::Leader> leader = standings_.leader();
  const bool was_challenge = batch.confirm && !std::exchange(is_rematch_, false);
  if (!leader) return;
  if (was_challenge && leader->ratio < batch.incumbent_ratio &&
      leader->ratio > batch.incumbent_ratio * (1 - beyond_doubt)) {
    dethroned_ = {batch.incumbent.schedule, batch.incumbent_ratio};
    trials_at_takeover_ = new_trials_;
  }
  if (leader->ratio < ratio_at_gain_ * (1 - least_gain)) {
    trials_at_gain_ = new_trials_;
    is_local_minimum_ = false;
  } else if (leader->ratio < ratio_at_gain_) {
    return;
  }
  ratio_at_gain_ = leader->ratio;
}

void TaskTuner::record(const std::string& schedule, const Measurement& measurement) {
  standings_.record(schedule, measurement);
  search().tell(schedule, standings_.ratio_of(schedule));
}

/// The runner-up takes over, and in the last resort the plain schedule. The failed one is queued as
/// a candidate, so that its cause is stored.
void TaskTuner::replace_incumbent(const std::string& schedule, const std::string& problem) {
  if (schedule == plain_schedule_) {
    problem_ = problem;
    return;
  }
  if (!standings_.withdraw(schedule)) return;
  const auto enqueue = [&](const std::string& text) {
    std::erase(queue_, text);
    queue_.insert(queue_.begin(), text);
  };
  enqueue(schedule);
  search().tell(schedule, std::nullopt);
  if (schedule == baseline_) baseline_ = plain_schedule_;
  if (!standings_.leader()) enqueue(baseline_);
}

std::vector<Observation> TaskTuner::observations(size_t most) {
  return search_ ? search_->observations(most) : std::vector<Observation>{};
}

bool TaskTuner::is_at_roofline() const {
  return leader_seconds_ && *leader_seconds_ <= roofline_margin * task_.least_seconds;
}

bool TaskTuner::has_converged() const {
  return is_local_minimum_ &&
         (is_at_roofline() || trials_since_gain() >= std::max(least_patience, trials_at_gain_));
}

double TaskTuner::trial_seconds() const {
  return std::max(1e-3, trial_seconds_.value_or(0.03 + 8 * seconds()));
}

double TaskTuner::seconds() const {
  return leader_seconds_.value_or(1e-6 + task_.operations / usual_operations_per_second);
}

}  // namespace hone
