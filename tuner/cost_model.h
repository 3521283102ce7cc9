#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tuner/problem.h"

namespace hone::tuner {

/// A candidate's estimate, beside its measured time over that of its task's default.
struct Observation {
  Estimate estimate;
  double ratio = 1;
};

/// Corrects the analytic model with boosted trees that learn its error, across all tasks of one
/// feature set. Until it is trained, it is the analytic model with the prior's correction. Where
/// there is no analytic model, the trees learn the times themselves.
class CostModel {
 public:
  explicit CostModel(const Prior* prior = nullptr) : prior_(prior) {}

  /// Learns afresh from each task's observations.
  void train(std::span<const std::vector<Observation>> tasks);

  /// Keeps what `train` learned, and adds a few trees for what that gets wrong in `tasks`, which
  /// should hold the earlier observations too. It takes a quarter of the time.
  void update(std::span<const std::vector<Observation>> tasks);

  /// The logarithms of the expected times, up to a constant for each task.
  std::vector<double> predict(std::span<const Estimate* const> estimates) const;

 private:
  const Prior* prior_;
  std::shared_ptr<void> base_;    ///< XGBoost's boosters, whose corrections add up.
  std::shared_ptr<void> recent_;  ///< From the last `update` since `train`.
};

}  // namespace hone::tuner
