#include "tuner/task_tuner.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace hone::tuner {
namespace {

using namespace std::chrono_literals;

/// A smaller gain does not count as progress.
constexpr double least_gain = 0.01;
constexpr int64_t trials_before_descent = 64;
constexpr int64_t trials_before_rematch = 8;
/// A neighbour's load moves the ratio of two candidates by less than this.
constexpr double beyond_doubt = 0.15;
constexpr int most_failed_baselines = 32;
constexpr int64_t least_patience = 240;
/// Loads, stores and tails keep the best code this far above the roofline's time.
constexpr double roofline_margin = 1.06;
/// Of a scalar loop on a small board. It only sets time limits and the order of first visits.
constexpr double slow_operations_per_second = 2e7;
constexpr double usual_operations_per_second = 3e10;
constexpr double usual_distance_from_roofline = 1.5;

}  // namespace

TaskTuner::TaskTuner(TuningTask task, Strategy strategy, uint64_t search_seed, uint64_t input_seed)
    : task_(std::move(task)),
      trial_(task_.problem->trial_task(input_seed)),
      strategy_(strategy),
      seed_(search_seed),
      queue_(task_.to_recheck) {
  // A trial that timed out or was cut short may be tried again.
  std::erase_if(task_.earlier,
                [](const EarlierTrial& trial) { return !is_verdict(trial.measurement.failure); });
  std::set<std::string_view> tried;
  for (const auto& [candidate, measurement] : task_.earlier) {
    standings_.record(candidate, measurement);
    tried.insert(candidate);
  }
  earlier_trials_ = std::ssize(tried);
  std::erase_if(queue_, [&](const std::string& candidate) { return tried.contains(candidate); });
  if (!task_.given.empty()) queue_ = {task_.given};
  leader_seconds_ = standings_.leader_seconds();
  if (const auto leader = standings_.leader()) ratio_at_gain_ = leader->ratio;
}

Search& TaskTuner::search() {
  if (search_) return *search_;
  search_.emplace(*task_.problem, task_.suggestions, strategy_, seed_);
  reference_ = task_.problem->reference();
  baseline_ = search_->default_candidate();
  for (const auto& [candidate, measurement] : std::exchange(task_.earlier, {})) {
    search_->tell(candidate, standings_.ratio_of(candidate));
    if (candidate == baseline_) baseline_error_ = measurement.detail;
  }
  queue_baseline();
  for (const std::string& candidate : queue_) search_->tell(candidate, std::nullopt);
  return *search_;
}

Assignment TaskTuner::start_assignment() {
  search();
  const auto leader = standings_.leader().value_or(Standings::Leader{baseline_});
  const std::chrono::duration<double> slowest(task_.operations / slow_operations_per_second);
  return {.batch = {.task = trial_,
                    .plain = {reference_},
                    .incumbent = {leader.candidate},
                    .incumbent_ratio = leader.ratio,
                    .call_limit = 1s,
                    .reference_limit =
                        std::chrono::ceil<std::chrono::milliseconds>(task_.patience + slowest)},
          .default_candidate = search_->default_candidate()};
}

std::optional<Assignment> TaskTuner::explore(size_t count, bool closing, size_t effort,
                                             const CostModel& model) {
  Assignment assignment = start_assignment();
  std::vector<TrialCode>& candidates = assignment.batch.candidates;
  for (; !queue_.empty() && candidates.size() < count; queue_.erase(queue_.begin())) {
    candidates.push_back({queue_.front()});
  }
  const size_t room = task_.given.empty() && error_.empty() ? count - candidates.size() : 0;
  if (room > 0 && (closing || is_at_roofline() || trials_since_gain() >= trials_before_descent)) {
    assignment.proposals = search_->descend(room, model);
    is_local_minimum_ = assignment.proposals.empty();
  }
  if (room > 0 && assignment.proposals.empty()) {
    assignment.proposals = search_->propose(room, effort, model);
  }
  for (const Proposal& proposal : assignment.proposals) candidates.push_back({proposal.candidate});
  is_exhausted_ = candidates.empty();
  if (is_exhausted_) return std::nullopt;
  trials_out_ += std::ssize(candidates);
  return assignment;
}

std::optional<Assignment> TaskTuner::confirm(bool close_calls) {
  if (is_confirming_ || !error_.empty()) return std::nullopt;
  if (dethroned_) {
    if (!close_calls && new_trials_ < trials_at_takeover_ + trials_before_rematch)
      return std::nullopt;
    return rematch();
  }
  // A first timing is good to 2 or 3%. While the search goes on, a smaller lead can wait.
  std::vector<std::string> finalists = standings_.challengers(close_calls ? 1.005 : 0.975, 2);
  if (!task_.given.empty()) {  // Its author wants a good timing even of a loser.
    finalists = standings_.challengers(INFINITY, SIZE_MAX);
    std::erase_if(finalists,
                  [&](const std::string& candidate) { return candidate != task_.given; });
  }
  if (finalists.empty()) return std::nullopt;
  Assignment assignment = start_assignment();
  assignment.batch.confirm = true;
  for (const std::string& candidate : finalists) assignment.batch.candidates.push_back({candidate});
  is_confirming_ = true;
  return assignment;
}

/// What else runs on a device changes how two candidates compare, for seconds at a time. Picking
/// the winner of each moment would ratchet the ratios down, so a new leader must win again later.
Assignment TaskTuner::rematch() {
  Assignment assignment = start_assignment();
  TrialBatch& batch = assignment.batch;
  batch.confirm = true;
  batch.candidates = {batch.incumbent};
  batch.incumbent = {dethroned_.value().candidate};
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
  if (!result.problem.empty() &&
      (!result.incumbent_failed || batch.incumbent.schedule == reference_)) {
    error_ = result.problem;
    is_giving_up_ = false;
  }

  const int64_t before = new_trials_;
  for (size_t i = 0; i < batch.candidates.size(); ++i) {
    const std::string& candidate = batch.candidates[i].schedule;
    if (i < result.measurements.size() && result.measurements[i].failure != Failure::interrupted) {
      record(candidate, result.measurements[i]);
      if (!batch.confirm) ++new_trials_;
    } else if (!batch.confirm) {
      if (std::count(queue_.begin(), queue_.end(), candidate) == 0) queue_.push_back(candidate);
      is_exhausted_ = false;
    }
  }
  if (result.incumbent_failed) replace_incumbent(batch.incumbent.schedule, result.problem);
  if (standings_.is_barred(baseline_)) queue_baseline();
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

void TaskTuner::record(const std::string& candidate, const Measurement& measurement) {
  standings_.record(candidate, measurement);
  search().tell(candidate, standings_.ratio_of(candidate));
  if (candidate == baseline_ && !standings_.leader() && is_fault(measurement.failure)) {
    standings_.withdraw(candidate);
    baseline_error_ = measurement.detail;
  }
}

void TaskTuner::queue_first(const std::string& candidate) {
  std::erase(queue_, candidate);
  queue_.insert(queue_.begin(), candidate);
  is_exhausted_ = false;
}

/// The runner-up takes over. The failed one is queued for a trial, so that its cause is stored.
void TaskTuner::replace_incumbent(const std::string& candidate, const std::string& error) {
  if (!standings_.withdraw(candidate)) return;
  baseline_error_ = error;
  queue_first(candidate);
  search().tell(candidate, std::nullopt);
  queue_baseline();
}

/// Without a leader, the next trial must give one.
void TaskTuner::queue_baseline() {
  if (standings_.leader() || !error_.empty()) return;
  if (standings_.is_barred(baseline_)) {
    const std::optional<std::string> next = next_baseline();
    if (!next && trials_out_ > 0) return;  // One of them may work.
    baseline_ = next.value_or(reference_);
    if (!next) {
      error_ = "nothing that was tried works; " + baseline_error_;
      is_giving_up_ = !standings_.is_barred(reference_);
      return;
    }
  }
  queue_first(baseline_);
}

std::optional<std::string> TaskTuner::next_baseline() {
  if (task_.problem->is_reference_a_candidate())
    return standings_.is_barred(reference_) ? std::nullopt : std::optional(reference_);
  if (++failed_baselines_ >= most_failed_baselines) return std::nullopt;
  // The ratios start again from 1, so any other would hide those that beat it.
  if (std::optional<std::string> fastest = standings_.fastest()) return fastest;
  // Those that wait for a trial have been proposed already.
  const auto waiting = std::ranges::find_if(
      queue_, [&](const std::string& each) { return !standings_.is_barred(each); });
  if (waiting != queue_.end()) return *waiting;
  const std::vector<Proposal> proposals = search().propose(1, 0, CostModel());
  return proposals.empty() ? std::nullopt : std::optional(proposals[0].candidate);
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
  if (leader_seconds_) return *leader_seconds_;
  if (task_.least_seconds > 0) return usual_distance_from_roofline * task_.least_seconds;
  return 1e-6 + task_.operations / usual_operations_per_second;
}

}  // namespace hone::tuner
