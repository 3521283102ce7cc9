#include "runtime/base/measurement.h"

#include <algorithm>
#include <array>

namespace hone {
namespace {

constexpr std::array<std::string_view, 9> failure_names{
    "none",         "build_error", "compiler_bug", "crash",        "timeout",
    "wrong_result", "interrupted", "runner_lost",  "out_of_memory"};

}  // namespace

std::string_view to_string(Failure failure) {
  return failure_names.at(static_cast<size_t>(failure));
}

std::optional<Failure> parse_failure(std::string_view name) {
  const auto* found = std::find(failure_names.begin(), failure_names.end(), name);
  if (found == failure_names.end()) return std::nullopt;
  return static_cast<Failure>(found - failure_names.begin());
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace hone
