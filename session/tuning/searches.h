#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "session/timing/roofline.h"
#include "session/tuning/tuning_run.h"

namespace hone {

/// The searches for schedules that one call of `tune` makes, and their totals.
class Searches {
 public:
  using Clock = TuningRun::Clock;

  /// `start` and `deadline` are those of the whole call.
  Searches(Database& database, const TuneOptions& options, Clock::time_point start,
           Clock::time_point deadline)
      : database_(database), options_(options), start_(start), deadline_(deadline) {}

  struct Task {
    const Model* model;
    ModelTask task;
    std::string given;  ///< The user's schedule, if there is one.
  };

  /// As `TuningRun::run_until`. Of equal tasks only the first is tuned. Reports list the tasks of
  /// the first one's model.
  void run(Fleet& fleet, const std::vector<Task>& tasks, Clock::time_point until,
           const TuningRun::Reserve& reserve);

  /// Has the last search's tasks, and the trials of all.
  TuneReport report() const;

  /// Of one run of the model, by the times of the last search's tasks.
  std::chrono::duration<double> model_time() const { return model_time_; }

 private:
  std::optional<Roofline> roofline_to_stop_at(const Target& target) const;
  TuneReport with_earlier(TuneReport report, const std::vector<std::string>& keys) const;

  Database& database_;
  const TuneOptions& options_;
  Clock::time_point start_;
  Clock::time_point deadline_;
  std::optional<Roofline> roofline_;
  TuneReport report_;
  std::map<std::string, int64_t> trials_;  ///< By the task's key.
  std::chrono::duration<double> model_time_{};
};

}  // namespace hone
