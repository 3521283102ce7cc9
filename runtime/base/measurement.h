#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

/// Why a trial failed. Messages carry these numbers, so new causes go at the end.
enum class Failure : uint8_t {
  none,
  build_error,
  compiler_bug,
  crash,
  timeout,
  wrong_result,
  interrupted,
  runner_lost,  ///< Each runner that was given the trial stopped answering.
  out_of_memory,
};

/// "none", "build_error" and so on.
std::string_view to_string(Failure failure);
std::optional<Failure> parse_failure(std::string_view name);

/// Whether an outcome speaks of the schedule, rather than of the circumstances.
constexpr bool is_verdict(Failure failure) {
  return failure != Failure::timeout && failure != Failure::interrupted &&
         failure != Failure::runner_lost && failure != Failure::out_of_memory;
}

/// Whether an outcome shows that the schedule does not work.
constexpr bool is_fault(Failure failure) { return failure != Failure::none && is_verdict(failure); }

/// The outcome of one trial.
struct Measurement {
  Failure failure = Failure::none;
  std::string detail;           ///< About the failure.
  std::vector<double> samples;  ///< Seconds for one call.
  double ratio = 0;             ///< The paired time over that of the task's default schedule.
  bool confirmed = false;       ///< Timed at length, so it may decide what is best.

  bool operator==(const Measurement&) const = default;
};

/// 0 when there are no values.
double median(std::vector<double> values);

}  // namespace hone
