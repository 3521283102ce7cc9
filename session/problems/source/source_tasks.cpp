#include "session/problems/source/source_tasks.h"

#include <fmt/format.h>

#include <algorithm>

#include "runners/trial/reference.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "session/problems/source/includes.h"
#include "session/problems/source/tensors.h"

namespace hone::source {
namespace {

constexpr std::string_view data_prefix = " on the data ";

}  // namespace

std::string compiler_of(const StoredTask& task) {
  return task.conditions.substr(0, task.conditions.find(data_prefix));
}

SourceTasks::SourceTasks(const std::filesystem::path& path) : problem_(read_problem(path)) {
  for (const std::filesystem::path& file : files_of(problem_))
    files_.emplace_back(file, last_write_time(file));
  text_ = task_text(problem_);
  std::string hashes;
  for (const Argument& argument : problem_.arguments) {
    for (const std::filesystem::path& file : {argument.file, argument.expected}) {
      if (!file.empty()) hashes += argument.name + to_string(content_hash(read_file(file)));
    }
  }
  if (!hashes.empty()) data_ = fmt::format("{}{}", data_prefix, to_string(content_hash(hashes)));
}

bool SourceTasks::has_same_data(const StoredTask& task) const {
  return task.conditions == compiler_of(task) + data_;
}

std::shared_ptr<SourceProblem> SourceTasks::at(const Dimensions& sizes, const Target& target,
                                               const std::string& compiler) const {
  TrialTask trial{.kernel = text_,
                  .target = target,
                  .sizes = sizes,
                  .precision = DType::f64,
                  .is_foreign = true,
                  .tolerance = problem_.tolerance};
  for (const Argument& argument : problem_.arguments) {
    if (argument.is_read()) trial.inputs.push_back(describe(argument, sizes));
    if (argument.is_written()) trial.outputs.push_back(describe(argument, sizes));
    if (is_float(argument.type.dtype) && argument.is_written())
      trial.precision = std::ranges::max(trial.precision, argument.type.dtype, {}, tolerance_of);
  }
  std::vector<std::string> named;
  for (const auto& [name, size] : sizes) named.push_back(fmt::format("{}={}", name, size));
  const Entry& entry = problem_.tuned;
  return std::make_shared<SourceProblem>(
      StoredTask{
          .name = sizes.empty() ? entry.function
                                : fmt::format("{}[{}]", entry.function, fmt::join(named, ",")),
          .kernel = text_,
          .structure =
              fmt::format("{}{} {}", task_prefix, entry.source.filename().string(), entry.function),
          .sizes = sizes,
          .target = target,
          .conditions = compiler + data_},
      std::move(trial));
}

std::filesystem::path SourceTasks::changed_file() const {
  for (const auto& [file, time] : files_) {
    if (std::error_code is_gone; last_write_time(file, is_gone) != time) return file;
  }
  return {};
}

}  // namespace hone::source
