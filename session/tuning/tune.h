#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "rpc/generation.h"
#include "session/planning/compile_options.h"
#include "session/tuning/given_schedules.h"
#include "session/tuning/tune_report.h"
#include "tuner/strategy.h"

namespace hone {

/// What a user gets who gives no limit.
inline constexpr std::chrono::seconds default_tuning_time{90};

struct TuneOptions {
  CompileOptions compile;  ///< The target, the database and the sizes to tune at.

  /// The wall time of the whole call. With neither limit, tuning goes on until it has converged.
  std::optional<std::chrono::milliseconds> time;
  std::optional<int64_t> trials;  ///< New ones, over all tasks.
  tuner::Strategy strategy = tuner::Strategy::model;
  uint64_t seed = 0;
  bool retune = false;  ///< Measure the stored winners again, and ignore the other records.
  /// If there are any, they are checked, timed and stored, and there is no search.
  std::vector<GivenSchedule> schedules;
  /// A sample, as `read_inputs` takes it. It shows the sizes that depend on data, and the whole
  /// model is timed on it.
  std::vector<std::string> inputs;
  rpc::Generation generation;  ///< If there is one, it gives a decoder's sizes.

  std::stop_token stop;
  /// Both are called on the calling thread, and may be empty.
  std::function<void(const TuneReport&)> on_progress;
  std::function<void(const std::string&)> on_warning;

  void warn(const std::string& message) const {
    if (on_warning) on_warning(message);
  }
};

/// Tunes a model's kernels, and commits each batch of results to the database as it arrives. It
/// forks, so call it before the process starts any thread. Throws `InputError` or `Error`. Of an
/// ONNX model that Hone cannot compile whole, it tunes the parts that Hone's provider would claim.
TuneReport tune(const std::filesystem::path& model, const TuneOptions& options);

}  // namespace hone
