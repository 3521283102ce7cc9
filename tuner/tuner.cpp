#include "tuner/tuner.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace hone::tuner {
namespace {

constexpr int64_t first_batch = 4;
constexpr int64_t largest_batch = 8;
constexpr double batch_seconds = 1;
constexpr size_t most_training_rows = 2000;
/// Of ranking one point, and the share of a batch's time that ranking may take.
constexpr double seconds_for_a_point = 100e-6;
constexpr double share_for_search = 0.06;

double latency(const TaskTuner& task) { return task.task().calls * task.seconds(); }

/// How fast the model's latency should fall while this task is tuned. Gains thin out with the
/// trials made, and faster when the last ones found nothing.
double promise(const TaskTuner& task) {
  const auto trials = static_cast<double>(task.all_trials());
  const auto fruitless = static_cast<double>(task.trials_since_gain());
  return latency(task) / ((trials + 8) * (1 + fruitless / 64) * task.trial_seconds());
}

void add_pair(RankCorrelation& correlation, double predicted_gap, double measured_gap) {
  const double product = predicted_gap * measured_gap;
  ++correlation.pairs;
  correlation.agreement += product > 0 ? 1 : product < 0 ? -1 : 0;
}

}  // namespace

Tuner::Tuner(std::vector<TuningTask> tasks, Background background, const TunerOptions& options)
    : options_(options) {
  for (TuningTask& task : tasks) {
    learners_[task.problem->feature_set()].tasks.push_back(tasks_.size());
    tasks_.emplace_back(std::move(task), options.strategy, options.seed * 7919 + tasks_.size(),
                        options.seed);
  }
  for (auto& [feature_set, learner] : learners_) {
    learner.background = std::move(background[feature_set]);
    if (options.strategy == Strategy::model)
      learner.model = CostModel(tasks_[learner.tasks.front()].task().problem->prior());
  }
}

std::optional<Assignment> Tuner::next(Phase phase) {
  const bool closing = phase == Phase::closing;
  const bool all_reached = std::all_of(tasks_.begin(), tasks_.end(), [](const TaskTuner& task) {
    return task.is_reached() || task.is_exhausted();
  });
  std::optional<Assignment> assignment;
  if (all_reached || closing) assignment = next_confirmation(false);
  if (!assignment && all_reached && closing) assignment = next_confirmation(true);
  if (!assignment) assignment = next_exploration(closing);
  if (!assignment && trials_out_ == 0) assignment = next_confirmation(true);
  return assignment;
}

std::optional<Assignment> Tuner::next_confirmation(bool close_calls) {
  std::vector<size_t> order(tasks_.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return latency(tasks_[a]) > latency(tasks_[b]); });
  for (const size_t index : order) {
    if (std::optional<Assignment> assignment = tasks_[index].confirm(close_calls)) {
      assignment->task = index;
      return assignment;
    }
  }
  return std::nullopt;
}

std::optional<Assignment> Tuner::next_exploration(bool closing) {
  while (trials_left() > 0) {
    const std::optional<size_t> index = most_promising();
    if (!index) break;
    TaskTuner& task = tasks_[*index];
    Learner& learner = learners_.at(task.task().problem->feature_set());
    train_if_due(learner);
    const size_t count = batch_size(task);
    const double points = share_for_search * static_cast<double>(count) * task.trial_seconds() /
                          (seconds_for_a_point * devices_);
    const auto effort = static_cast<size_t>(std::clamp(points, 48.0, 1500.0));
    if (auto assignment =
            task.explore(count, closing && task.is_reached(), effort, learner.model)) {
      assignment->task = *index;
      trials_out_ += std::ssize(assignment->batch.candidates);
      return assignment;
    }
  }
  return std::nullopt;
}

std::optional<size_t> Tuner::most_promising() const {
  // Every task is reached, the longest first, before any gets more.
  const auto urgency = [](const TaskTuner& task) {
    if (!task.is_reached()) return std::pair{2, latency(task)};
    return std::pair{task.has_converged() ? 0 : 1, promise(task)};
  };
  std::optional<size_t> best;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (tasks_[i].is_exhausted() || (tasks_[i].has_converged() && !options_.trials)) continue;
    if (!best || urgency(tasks_[i]) > urgency(tasks_[*best])) best = i;
  }
  return best;
}

size_t Tuner::batch_size(const TaskTuner& task) const {
  // Early results teach the most, so the search waits for them in smaller batches.
  const int64_t most = std::min(largest_batch, first_batch + task.all_trials() / 24);
  auto size = std::clamp<int64_t>(std::llround(batch_seconds / task.trial_seconds()), 2, most);
  size -= size % 2;  // Builds run side by side.
  if (!task.is_reached()) {
    const auto waiting = std::count_if(tasks_.begin(), tasks_.end(), [](const TaskTuner& other) {
      return !other.is_reached() && !other.is_exhausted();
    });
    if (waiting > 1) size = 1;  // Reach them all soon.
  }
  return static_cast<size_t>(std::min(size, trials_left()));
}

int64_t Tuner::trials_left() const {
  return options_.trials.value_or(INT64_MAX) - trials_done_ - trials_out_;
}

void Tuner::train_if_due(Learner& learner) {
  int64_t new_trials = 0;
  int64_t all_trials = 1;
  for (const size_t index : learner.tasks) {
    new_trials += tasks_[index].new_trials();
    all_trials += tasks_[index].all_trials();
  }
  if (options_.strategy != Strategy::model || new_trials < learner.trials_at_next_update) return;
  std::vector<std::vector<Observation>> observations = learner.background;
  for (const size_t index : learner.tasks) {
    TaskTuner& task = tasks_[index];
    const auto share = static_cast<size_t>(task.all_trials()) * most_training_rows /
                       static_cast<size_t>(all_trials);
    observations.push_back(task.observations(std::max<size_t>(share, 16)));
  }
  // Learning takes time in proportion to the rows, so this holds its share of the run steady.
  int64_t rows = 0;
  for (const std::vector<Observation>& task : observations) rows += std::ssize(task);
  learner.trials_at_next_update = new_trials + (4 + rows / 60) * devices_;
  if (new_trials < learner.trials_at_next_training) {
    learner.model.update(observations);
  } else {
    learner.model.train(observations);
    learner.trials_at_next_training = new_trials + (12 + rows / 4) * devices_;
  }
}

void Tuner::tell(const Assignment& assignment, const BatchResult& result, double seconds) {
  if (!assignment.batch.confirm) trials_out_ -= std::ssize(assignment.batch.candidates);
  trials_done_ += tasks_[assignment.task].tell(assignment, result, seconds);
  score_predictions(assignment, result);
}

void Tuner::score_predictions(const Assignment& assignment, const BatchResult& result) {
  const std::vector<Proposal>& proposals = assignment.proposals;
  if (result.measurements.size() < proposals.size()) return;
  const auto measured = std::span(result.measurements).last(proposals.size());
  for (size_t i = 0; i < proposals.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (measured[i].failure != Failure::none || measured[j].failure != Failure::none) continue;
      const double truth = measured[i].ratio - measured[j].ratio;
      add_pair(model_correlation_, proposals[i].predicted - proposals[j].predicted, truth);
      if (proposals[i].analytic && proposals[j].analytic)
        add_pair(analytic_correlation_, *proposals[i].analytic - *proposals[j].analytic, truth);
    }
  }
}

}  // namespace hone::tuner
