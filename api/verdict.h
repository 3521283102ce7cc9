#pragma once

#include <chrono>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "api/model.h"
#include "database/database.h"

namespace hone {

/// Which of the tasks' winners one model is compiled with. Kernels that win alone can lose
/// together, so a tuning run first holds each task at its present choice, and lets go once the
/// whole model has been timed with the new winners.
class Verdict {
 public:
  Verdict(const Database& database, const Model& model);

  /// It is stored and shared under a hash of this text.
  static std::string kernels_of(const Model& model);

  /// A task's winners, best first, without those that come before the one that is kept.
  std::vector<Winner> winners(const Database& database, const std::string& task_key) const;

  bool awaits_check(const std::string& task_key) const;

  /// Keeps the present choice, whatever wins from now on.
  void hold(const Database& database, const std::string& task_key);
  /// Lets the task's best be used.
  void accept(const std::string& task_key);
  /// Keeps the choice that is held, or with `to_default` the default, until another schedule wins.
  void reject(const Database& database, const std::string& task_key, bool to_default);

  void store(Database& database) const;

  /// What the last check needed if it ran out of time, and otherwise zero.
  std::chrono::duration<double> time_to_check{};

 private:
  /// The winner that was rejected, or nothing for any; and the one kept, or nothing for the
  /// default.
  using Rejection = std::pair<std::string, std::string>;

  std::string key_;
  std::map<std::string, Rejection> rejections_;  ///< By the task's key.
};

}  // namespace hone
