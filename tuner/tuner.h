#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tuner/cost_model.h"
#include "tuner/task_tuner.h"

namespace hone {

struct TunerOptions {
  Strategy strategy = Strategy::model;
  uint64_t seed = 0;
  /// New trials over all tasks. Without it, tuning ends when every task has converged.
  std::optional<int64_t> trials;
};

/// How well predictions ordered trials that had not been run yet: Kendall's tau over the pairs
/// within each batch, from -1 to 1.
struct RankCorrelation {
  int64_t pairs = 0;
  double model = 0;
  double analytic = 0;
};

/// Shares a budget among a model's tasks. It does no I/O: it hands out batches, any number at once,
/// and is told their results.
class Tuner {
 public:
  enum class Phase : uint8_t {
    searching,
    closing,  ///< Time is short: settle the close calls, then take small steps.
  };

  /// `background` holds results of other tasks on the same target, for the cost model to start
  /// from.
  Tuner(std::vector<TuningTask> tasks, std::vector<std::vector<Observation>> background,
        const TunerOptions& options);

  /// Nothing, while no batch is out, means that tuning is over.
  std::optional<Assignment> next(Phase phase);
  /// `seconds` is how long the batch took its device.
  void tell(const Assignment& assignment, const BatchResult& result, double seconds);

  /// The more devices measure at once, the less the search thinks about each batch.
  void set_devices(int devices) { devices_ = devices; }

  const std::vector<TaskTuner>& tasks() const { return tasks_; }
  RankCorrelation rank_correlation() const;

 private:
  std::optional<Assignment> next_confirmation(bool close_calls);
  std::optional<Assignment> next_exploration(bool closing);
  std::optional<size_t> most_promising() const;
  size_t batch_size(const TaskTuner& task) const;
  int64_t trials_left() const;
  void train_if_due();
  void score_predictions(const Assignment& assignment, const BatchResult& result);

  TunerOptions options_;
  std::vector<TaskTuner> tasks_;  ///< In the order given.
  std::vector<std::vector<Observation>> background_;
  CostModel model_;
  int devices_ = 1;
  int64_t trials_done_ = 0;
  int64_t trials_out_ = 0;
  int64_t trials_at_next_training_ = 0;
  int64_t trials_at_next_update_ = 0;
  RankCorrelation agreement_;  ///< As sums over the pairs.
};

}  // namespace hone
