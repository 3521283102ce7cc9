#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/backends/settings.h"
#include "tuner/problem.h"

namespace hone {

/// A Hone kernel at fixed sizes on a target. Its candidates are schedules, its space and its
/// estimates are the compiler's, and its reference is the plain schedule.
class KernelProblem final : public tuner::Problem {
 public:
  /// `kernel` is the key's, in canonical form.
  KernelProblem(StoredTask key, Kernel kernel);
  /// Throws `InputError` if this version cannot read the key's kernel.
  explicit KernelProblem(const StoredTask& key);

  const StoredTask& key() const override { return key_; }
  TrialTask trial_task(uint64_t seed) const override;
  const std::vector<tuner::Family>& families() const override;
  std::string candidate_at(const tuner::Point& point) const override;
  tuner::Point nearest_point(const std::string& candidate) const override;
  std::string reference() const override;
  std::vector<tuner::Point> starting_points() const override;
  tuner::Estimate estimate(const tuner::Point& point) const override;
  tuner::Estimate estimate_candidate(const std::string& candidate) const override;
  std::string feature_set() const override;
  bool allows(const tuner::Point& point) const override;
  bool is_reference_a_candidate() const override;
  const tuner::Prior* prior() const override;

 private:
  const Space& space() const;
  tuner::Estimate estimate_of(const Schedule& schedule) const;

  StoredTask key_;
  Kernel kernel_;
  std::optional<Settings> settings_;
  // Both are made when first needed, since a short run does not reach every task.
  mutable std::optional<Space> space_;
  mutable std::vector<tuner::Family> families_;
};

/// The bytes of the trial module for one schedule of the task's kernel.
std::string build_kernel_trial(const TrialTask& task, const std::string& candidate);

}  // namespace hone
