#pragma once

#include <map>
#include <string>
#include <vector>

#include "session/problems/kernel/kernel_problem.h"
#include "tests/replay/recording.h"
#include "tuner/strategy.h"

namespace hone::replay {

/// A kernel with its real space, in which every point stands for the recorded schedule that is most
/// like its own. So a search makes its real moves, and each trial has a recorded time.
class RecordedProblem final : public tuner::Problem {
 public:
  explicit RecordedProblem(const RecordedTask& task);

  const StoredTask& key() const override { return real_.key(); }
  TrialTask trial_task(uint64_t) const override { return {}; }
  const std::vector<tuner::Family>& families() const override { return real_.families(); }
  std::string candidate_at(const tuner::Point& point) const override;
  tuner::Point nearest_point(const std::string& candidate) const override;
  std::string reference() const override { return real_.reference(); }
  std::vector<tuner::Point> starting_points() const override { return real_.starting_points(); }
  tuner::Estimate estimate(const tuner::Point& point) const override;
  tuner::Estimate estimate_candidate(const std::string& candidate) const override {
    return real_.estimate_candidate(candidate);
  }
  const tuner::Prior* prior() const override { return prior_; }

  void set_prior(const tuner::Prior* prior) { prior_ = prior; }

  /// A recorded schedule's time, over the best one's.
  double slowdown_of(const std::string& candidate) const;

 private:
  struct Recorded {
    std::string schedule;
    double slowdown;
    tuner::Estimate estimate;
    std::vector<size_t> traits;
  };

  const Recorded& recorded_at(const tuner::Point& point) const;

  KernelProblem real_;
  const tuner::Prior* prior_ = nullptr;
  std::vector<Recorded> recorded_;
  mutable std::map<tuner::Point, const Recorded*> nearest_;
};

/// The trials that a search takes to come within 3% of the best, and at most `most`.
int trials_needed(const std::shared_ptr<const RecordedProblem>& problem, tuner::Strategy strategy,
                  uint64_t seed, int most);

}  // namespace hone::replay
