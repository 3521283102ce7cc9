#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "session/planning/verdict.h"
#include "session/tuning/model_check.h"
#include "session/tuning/tune.h"

namespace hone {

/// Keeps a tuning run's winners from being compiled with until the whole model has been timed with
/// them, and then stores which of them may be.
class Judge {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  /// Make it before the first trial. However the run then ends, compiling keeps the present choices
  /// for `tasks` until `decide` has stored others. `earlier` is the variant that compiling uses
  /// until then, which may be `model`.
  Judge(const Model& model, const Model& earlier, const std::vector<ModelTask>& tasks,
        ModelCheck& check, Database& database, const TuneOptions& options);

  /// A guess at the time that `decide` takes, if a run of the model takes `run_time`.
  Seconds time_needed(Seconds run_time) const;

  /// Times the whole model with the old and the new choices, and stores which to compile with.
  /// Nothing if there was nothing to compare, or if it could not be done by `deadline`, which the
  /// user is told.
  std::optional<ModelComparison> decide(Seconds run_time, Clock::time_point deadline);

 private:
  struct Task {
    std::string key;
    std::set<size_t> runs;  ///< Those of the check that call it.
  };

  std::optional<ModelComparison> compare(const std::stop_token& stop);
  void settle(const ModelComparison& comparison);

  const Model& model_;
  const Model& earlier_;
  ModelCheck& check_;
  Database& database_;
  const TuneOptions& options_;
  std::vector<Task> tasks_;
  Verdict verdict_;
  bool has_old_winners_;
};

}  // namespace hone
