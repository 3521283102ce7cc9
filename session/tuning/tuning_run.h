#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "session/remote/fleet.h"
#include "session/tuning/tune.h"
#include "tuner/tuner.h"

namespace hone {

/// Carries batches from the tuner to the fleet, and results back to the tuner and the database. It
/// serves every kind of problem.
class TuningRun {
 public:
  using Clock = std::chrono::steady_clock;

  /// `start` is when the user's time began.
  TuningRun(tuner::Tuner tuner, Fleet& fleet, Database& database, const TuneOptions& options,
            Clock::time_point start);

  /// Is given the time of one run of the model, as far as that is known.
  using Reserve = std::function<Clock::duration(std::chrono::duration<double>)>;

  /// Returns when the tuner has no more to try, a stop is requested, or only `reserve` is left
  /// before `deadline`.
  void run_until(Clock::time_point deadline, const Reserve& reserve);

  /// Of one run of the model, by its tasks' times.
  std::chrono::duration<double> model_time() const;

  TuneReport report() const;

 private:
  void hand_out(tuner::Tuner::Phase phase, const std::stop_token& stop);
  bool take_result();
  const tuner::TaskTuner& task_of(const tuner::Assignment& assignment) const {
    return tuner_.tasks()[assignment.task];
  }
  void warn_of_lost_tasks();
  void note_failed_settings(const FinishedOrder& finished);
  void warn_of_failures(const tuner::Assignment& assignment, const FinishedOrder& finished) const;

  tuner::Tuner tuner_;
  Fleet* fleet_;
  Database* database_;
  const TuneOptions* options_;
  Clock::time_point start_;
  std::map<uint64_t, tuner::Assignment> out_;  ///< By order number.
  std::map<std::string, int64_t> failed_;
  std::vector<FailedSetting> failed_settings_;
  std::set<const tuner::TaskTuner*> lost_tasks_;  ///< That the user was told of.
  Clock::time_point last_result_ = Clock::now();
  Clock::duration search_time_{};
  bool ran_out_of_time_ = false;
};

}  // namespace hone
