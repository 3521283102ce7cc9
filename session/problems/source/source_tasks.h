#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "runtime/vm/module.h"
#include "session/problems/source/source_problem.h"

namespace hone::source {

std::string compiler_of(const StoredTask& task);

/// A problem file as it was when it was read, from which its tasks are made.
class SourceTasks {
 public:
  /// Throws `InputError`.
  explicit SourceTasks(const std::filesystem::path& path);

  const ProblemFile& problem() const { return problem_; }
  /// Of each task's key.
  const std::string& text() const { return text_; }

  /// `compiler` is a `SourceBuilder`'s. Throws `InputError` if the sizes make no sense.
  std::shared_ptr<SourceProblem> at(const Dimensions& sizes, const Target& target,
                                    const std::string& compiler) const;

  /// Whether the task had the same files of inputs and results.
  bool has_same_data(const StoredTask& task) const;

  /// One of the sources or headers that has been written since; empty if none has.
  std::filesystem::path changed_file() const;

 private:
  ProblemFile problem_;
  std::vector<std::pair<std::filesystem::path, std::filesystem::file_time_type>> files_;
  std::string text_;
  std::string data_;  ///< The end of each task's conditions.
};

}  // namespace hone::source
