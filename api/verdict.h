#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "api/model.h"
#include "api/tune_report.h"
#include "database/database.h"

/// Kernels that win alone can lose together. So tuning ends by timing the whole model, and if the
/// new winners are slower than the choices before them, compiling keeps those.
namespace hone {

/// The stored verdict on one model.
class Verdict {
 public:
  Verdict(const Database& database, const Model& model);

  /// It is stored and shared under a hash of this text.
  static std::string kernels_of(const Model& model);

  /// A task's winners, best first, without those that come before the one that was kept. A
  /// rejection lapses when another winner takes the lead.
  std::vector<Winner> obey(const std::string& task_key, std::vector<Winner> winners) const;

  /// For each task's key, the schedule that was rejected and the one that is kept.
  using Rejections = std::map<std::string, std::pair<std::string, std::string>>;

  /// Replaces what it says of the tasks that were `judged`. Those at other sizes keep theirs.
  void revise(Database& database, const Model& model, const ModelComparison& comparison,
              const std::vector<std::string>& judged, const Rejections& rejections);

 private:
  Rejections rejections_;
};

/// A generous guess at the time that `compare_choices` takes.
std::chrono::duration<double> time_to_compare(const Model& model, const DimensionSizes& sizes);

/// Compiles the model with each list of schedules, one for each of `tasks_of(model, sizes)`, and
/// times the two in alternation on this machine. Returns nothing if it is stopped, or if it would
/// not be done by `deadline`.
std::optional<ModelComparison> compare_choices(const Model& model, const DimensionSizes& sizes,
                                               const std::vector<std::string>& old_schedules,
                                               const std::vector<std::string>& new_schedules,
                                               std::chrono::steady_clock::time_point deadline,
                                               const std::stop_token& stop);

}  // namespace hone
