#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "session/planning/mixes.h"

namespace hone {

struct TaskReport {
  std::string name;
  double calls = 1;       ///< In one run of the model.
  double operations = 0;  ///< In one call: floating-point ones, and those of integer dot products.
  int64_t trials = 0;     ///< In this run.
  int64_t earlier_trials = 0;
  /// Both are missing until a schedule has been checked and timed.
  std::optional<double> default_seconds;
  std::optional<double> best_seconds;
  std::optional<double> given_seconds;  ///< Of the user's own schedule.
  bool has_converged = false;
  std::string problem;  ///< Why it cannot be tuned; empty if it can.
  /// The best setting of a problem, once the run has ended.
  std::optional<std::vector<std::pair<std::string, std::string>>> parameters;
};

/// Which schedules compiling goes on with.
enum class KeptSchedules : uint8_t { fresh, old, untuned };

inline const char* name_of(KeptSchedules kept) {
  return std::array{"new", "old", "untuned"}.at(static_cast<size_t>(kept));
}

/// The whole model, timed in alternation with the schedules from before a run and from after it,
/// and with none tuned.
struct ModelComparison {
  /// At one combination of sizes.
  struct Run {
    std::map<std::string, int64_t> sizes;
    double untuned_seconds = 0;
    double old_seconds = 0;
    double new_seconds = 0;
    KeptSchedules kept = KeptSchedules::fresh;
  };

  double old_seconds = 0;  ///< Of all the runs together.
  double new_seconds = 0;
  double low = 1;  ///< The 95% interval of the new time over the old.
  double high = 1;
  std::vector<Run> runs;

  /// Whether the new schedules were slower in some run.
  bool keeps_old() const {
    return std::ranges::count(runs, KeptSchedules::fresh, &Run::kept) < std::ssize(runs);
  }
};

/// An alternative that was timed against what its region had.
struct RegionReport {
  std::string region;
  std::string alternative;
  double ratio = 1;  ///< Of their times.
  bool is_kept = false;
};

/// The mix of precisions that `--max-error` chose.
struct MixReport {
  double error = 0;
  double speedup = 1;  ///< Over `f32` with no tuning.
  std::string precisions;
  size_t measured = 0;  ///< How many mixes it was chosen from.
  std::vector<WideLayer> wide_layers;
};

/// A setting of a user's code that failed.
struct FailedSetting {
  std::string task;
  std::string setting;  ///< On one line.
  std::string cause;
  std::string message;  ///< The compiler's, or the check's.
};

struct TuneReport {
  double seconds = 0;
  double search_seconds = 0;  ///< Spent on choosing trials and training the cost model.
  int64_t trials = 0;
  std::map<std::string, int64_t> failed;       ///< By cause.
  std::vector<FailedSetting> failed_settings;  ///< The first few of each cause.
  std::vector<TaskReport> tasks;
  /// Kendall's tau between predicted and measured times, over trials that had not been seen.
  std::optional<double> model_correlation;
  std::optional<double> analytic_correlation;
  std::optional<ModelComparison> comparison;
  std::vector<RegionReport> regions;
  std::optional<MixReport> mix;
  std::string activity;  ///< What is going on, if it is not the search for schedules.
  bool interrupted = false;
  bool ran_out_of_time = false;

  /// Whether the time went by, in loading or in waiting, before a task that needed trials got any.
  bool did_nothing() const {
    const auto needs_trials = [](const TaskReport& task) {
      return !task.has_converged && task.problem.empty();
    };
    return ran_out_of_time && trials == 0 && std::ranges::any_of(tasks, needs_trials);
  }

  /// The task whose problem makes the run a failure, if any. One kernel that cannot be checked is
  /// only a warning. Losing a task that was being measured, or measuring none, is a failure.
  const TaskReport* breakdown() const {
    const bool measured_any = std::ranges::any_of(
        tasks, [](const TaskReport& task) { return task.best_seconds.has_value(); });
    for (const TaskReport& task : tasks) {
      if (!task.problem.empty() && (task.best_seconds || !measured_any)) return &task;
    }
    return nullptr;
  }
};

}  // namespace hone
