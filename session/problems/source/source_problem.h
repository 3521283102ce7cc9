#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "session/problems/source/problem_file.h"
#include "tuner/problem.h"

namespace hone::source {

/// Starts the text of each such task.
inline constexpr std::string_view task_prefix = "source\n";

/// The candidate that stands for a problem's reference.
inline constexpr std::string_view reference_candidate = "reference\n";

/// What all of a problem's tasks store. It has the parameters, the constraints, and a hash of all
/// else that decides a timing or a check, but for the compiler and the tensors' files. It names no
/// folder.
std::string task_text(const ProblemFile& problem);

/// A user's function at fixed sizes on a target. Its candidates are settings.
class SourceProblem : public tuner::Problem {
 public:
  /// Only with `trial` can it be tuned. Throws `InputError` if this version cannot read the key.
  explicit SourceProblem(StoredTask key, std::optional<TrialTask> trial = std::nullopt);

  const std::vector<Parameter>& parameters() const { return parameters_; }

  const StoredTask& key() const override { return key_; }
  /// Throws `InputError` if it has none.
  TrialTask trial_task(uint64_t seed) const override;
  const std::vector<tuner::Family>& families() const override { return families_; }
  std::string candidate_at(const tuner::Point& point) const override;
  tuner::Point nearest_point(const std::string& candidate) const override;
  std::string reference() const override { return std::string(reference_candidate); }
  bool is_reference_a_candidate() const override { return false; }
  bool allows(const tuner::Point& point) const override;
  std::string feature_set() const override { return feature_set_; }

 private:
  Setting setting_at(const tuner::Point& point) const;

  StoredTask key_;
  std::optional<TrialTask> trial_;
  std::vector<Parameter> parameters_;
  std::vector<Expr> constraints_;  ///< At the key's sizes.
  std::vector<tuner::Family> families_{1};
  std::string feature_set_;
};

}  // namespace hone::source
