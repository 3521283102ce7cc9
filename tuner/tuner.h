#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tuner/cost_model.h"
#include "tuner/task_tuner.h"

namespace hone::tuner {

struct TunerOptions {
  Strategy strategy = Strategy::model;
  uint64_t seed = 0;
  /// New trials over all tasks. Without it, tuning ends when every task has converged.
  std::optional<int64_t> trials;
};

/// Results of earlier runs on the same target, for the cost models to start from. For each feature
/// set, it has the observations of some tasks.
using Background = std::map<std::string, std::vector<std::vector<Observation>>>;

/// How well predictions ordered trials that had not been run yet, over the pairs within each batch.
struct RankCorrelation {
  int64_t pairs = 0;
  double agreement = 0;  ///< The pairs in the right order, less those in the wrong one.

  /// Kendall's, from -1 to 1. There must be a pair.
  double tau() const { return agreement / static_cast<double>(pairs); }
};

/// Divides a budget among tasks. It does no I/O: it hands out batches, any number at once,
/// and is told their results.
class Tuner {
 public:
  enum class Phase : uint8_t {
    searching,
    closing,  ///< Time is short: settle the close calls, then take small steps.
  };

  Tuner(std::vector<TuningTask> tasks, Background background, const TunerOptions& options);

  /// Nothing, while no batch is out, means that tuning is over.
  std::optional<Assignment> next(Phase phase);
  /// `seconds` is how long the batch took its device.
  void tell(const Assignment& assignment, const BatchResult& result, double seconds);

  /// The more devices measure at once, the less the search thinks about each batch.
  void set_devices(int devices) { devices_ = devices; }

  const std::vector<TaskTuner>& tasks() const { return tasks_; }
  const RankCorrelation& model_correlation() const { return model_correlation_; }
  /// Over the problems that have an analytic model.
  const RankCorrelation& analytic_correlation() const { return analytic_correlation_; }

 private:
  /// The cost model of one feature set, and what it learns from.
  struct Learner {
    CostModel model;
    std::vector<size_t> tasks;
    std::vector<std::vector<Observation>> background;
    int64_t trials_at_next_training = 0;  ///< This and the next count those of its own tasks.
    int64_t trials_at_next_update = 0;
  };

  std::optional<Assignment> next_confirmation(bool close_calls);
  std::optional<Assignment> next_exploration(bool closing);
  std::optional<size_t> most_promising() const;
  size_t batch_size(const TaskTuner& task) const;
  int64_t trials_left() const;
  void train_if_due(Learner& learner);
  void score_predictions(const Assignment& assignment, const BatchResult& result);

  TunerOptions options_;
  std::vector<TaskTuner> tasks_;             ///< In the order given.
  std::map<std::string, Learner> learners_;  ///< By feature set.
  int devices_ = 1;
  int64_t trials_done_ = 0;
  int64_t trials_out_ = 0;
  RankCorrelation model_correlation_;
  RankCorrelation analytic_correlation_;
};

}  // namespace hone::tuner
