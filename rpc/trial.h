#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobs_generated.h"
#include "runtime/base/dtype.h"
#include "runtime/base/measurement.h"
#include "runtime/target/target.h"

namespace hone {

using TrialTensor = rpc::wire::TrialTensorT;

/// What all trials of a task share.
struct TrialTask {
  std::string kernel;  ///< As text.
  Target target;
  std::map<std::string, int64_t> sizes;  ///< Of the kernel's symbolic sizes.
  std::vector<TrialTensor> inputs;
  std::vector<TrialTensor> outputs;
  uint64_t seed = 0;
  /// The kernel's narrowest float type. Results are no more exact than it is.
  DType precision = DType::f32;
  /// The model's weights do not fit in cache, so each timed call must find its constants in memory.
  bool cold_constants = false;
  /// The candidates are a user's code. Its faults are no news, it need not handle odd values or
  /// write every element, and the defaults of the reference's parameters are its inputs.
  bool is_foreign = false;
  std::optional<double> tolerance;  ///< In place of that of `precision`, and never widened.

  bool operator==(const TrialTask&) const = default;
};

struct TrialCode {
  std::string schedule;  ///< As text.
  std::string module;    ///< The bytes of its trial module; empty if the runner is to build it.

  bool operator==(const TrialCode&) const = default;
};

/// Schedules of one task, each to be built, checked against `plain` and timed against `incumbent`.
struct TrialBatch {
  TrialTask task;
  TrialCode plain;
  /// The best schedule so far; at first, the default. It may also be among the candidates.
  TrialCode incumbent;
  /// The incumbent's time over the default's. Results' ratios are multiplied by it.
  double incumbent_ratio = 1;
  std::vector<TrialCode> candidates;
  /// Times every candidate at length, and marks the measurements as confirmed.
  bool confirm = false;
  /// Checks the candidates and times none, so the incumbent is not run.
  bool only_check = false;
  /// For one call of a candidate, on top of ten times the default's time. The plain schedule and
  /// the incumbent get `reference_limit`.
  std::chrono::milliseconds call_limit{10'000};
  std::chrono::milliseconds reference_limit{60'000};
  /// No trial starts after this long. Those left over are interrupted.
  std::chrono::milliseconds batch_limit{60'000};

  bool operator==(const TrialBatch&) const = default;
};

struct BatchResult {
  /// One for each candidate, in order; none if `problem` is set.
  std::vector<Measurement> measurements;
  /// Why no candidate could be judged: the plain schedule or the incumbent failed, or the reference
  /// is mostly not finite.
  std::string problem;
  bool incumbent_failed = false;  ///< The problem is the incumbent's, so another may serve.
};

}  // namespace hone
