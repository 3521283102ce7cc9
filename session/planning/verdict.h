#pragma once

#include <chrono>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "database/database.h"
#include "session/model/model.h"

namespace hone {

/// Which of the tasks' winners one model is compiled with. Kernels that win alone can lose
/// together, so a model that has been tuned uses only winners that it was timed with. Any other
/// model follows what those found.
class Verdict {
 public:
  Verdict(const Database& database, const Model& model);

  /// It is stored and synced under a hash of this text.
  static std::string kernels_of(const Model& model);

  struct Choice {
    std::vector<Winner> winners;  ///< The one to compile with, and then those that are slower.
    bool awaits_check = false;    ///< A faster one has not been timed in the model.
    bool is_default = false;
  };
  Choice choose(const Database& database, const std::string& task_key) const;

  /// Keeps the present choice, whatever wins from now on.
  void hold(const Database& database, const std::string& task_key);
  /// Lets the task's best be used.
  void accept(const Database& database, const std::string& task_key);
  /// Bars the task's best, and with `to_default` all its other winners.
  void reject(const Database& database, const std::string& task_key, bool to_default);

  /// Until then, those changes bind only this object.
  void store(Database& database);

  /// The parts of a database that may hold the model's checks of a task.
  std::vector<std::string> parts(const Database& database, const std::string& task_key) const;

  /// What the last check needed if it ran out of time, and otherwise zero.
  std::chrono::duration<double> time_to_check{};

 private:
  /// Whether each record passed, by its id.
  using Outcomes = std::map<std::string, bool>;

  Outcomes own_outcomes(const Database& database, const std::string& task_key) const;
  Outcomes outcomes_to_follow(const Database& database, const std::string& task_key,
                              const std::vector<Winner>& winners) const;

  std::string key_;
  bool needs_check_;
  std::vector<Check> unstored_;
  std::chrono::duration<double> stored_time_{};
  /// From version 1 of the database. For a task's key, the schedule that was rejected, and the one
  /// that was kept or nothing for the default.
  std::map<std::string, std::pair<std::string, std::string>> rejections_;
};

}  // namespace hone
