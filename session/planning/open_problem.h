#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "database/database.h"
#include "session/planning/compile_options.h"
#include "session/problems/source/source_builder.h"
#include "session/problems/source/source_tasks.h"

namespace hone {

/// The setting that a problem is built with at some sizes.
struct ChosenSetting {
  Dimensions sizes;
  source::Setting setting;
  std::optional<Winner> winner;  ///< Without one, the setting is the first.
  std::string reason;            ///< Why there is none.
};

/// Throws `InputError` for an option that means nothing for a problem. Unless the options name a
/// target or a pool, the result names this machine's device for the problem's language.
CompileOptions options_for(const source::ProblemFile& problem, CompileOptions options);

/// Exchanges a problem's results with the request's tracker. `keys` are those of its own tasks.
void sync_problem(Database& database, const source::SourceTasks& tasks,
                  const std::set<std::string>& keys, const FleetRequest& fleet);

/// A problem file on a target, with what tuning has found.
class OpenProblem {
 public:
  /// Throws `InputError`. It needs no compiler until it builds.
  OpenProblem(const std::filesystem::path& path, const CompileOptions& options);
  OpenProblem(const OpenProblem&) = delete;
  OpenProblem& operator=(const OpenProblem&) = delete;

  const source::SourceTasks& tasks() const { return tasks_; }
  const CompileOptions& options() const { return options_; }
  const Target& target() const { return target_; }
  /// Throws `InputError` if there is no compiler.
  const source::SourceBuilder& builder() const;

  /// For each combination of the options' sizes or, if they give none, for `usual`, or else for
  /// those that were tuned. A setting is known to be right only at the sizes where it was checked,
  /// so it serves no others.
  std::vector<ChosenSetting> settings(std::set<Dimensions> usual = {}) const;
  /// Throws `InputError` if there are several.
  ChosenSetting only_setting() const;

  Bytes build(const ChosenSetting& chosen) const;

 private:
  ChosenSetting setting_at(const Dimensions& sizes, const std::vector<TaskSummary>& stored,
                           const Database& database) const;

  source::SourceTasks tasks_;
  CompileOptions options_;
  Target target_;
  std::optional<source::SourceBuilder> builder_;
  std::string lack_of_compiler_;
};

}  // namespace hone
