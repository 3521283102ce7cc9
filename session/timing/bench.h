#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "rpc/generation.h"
#include "runners/benchmark.h"
#include "session/planning/compile_options.h"
#include "session/timing/profile.h"

namespace hone {

struct BenchOptions {
  CompileOptions compile;           ///< Its sizes are also the ones to time.
  std::vector<std::string> inputs;  ///< As `read_inputs` takes them; the rest are random.
  Milliseconds time_each{2000};
  bool profile = false;
  std::stop_token stop;        ///< Makes timing on this machine throw `Error`.
  rpc::Generation generation;  ///< If there is one, it takes the place of sizes and inputs.
  bool counters = false;
  std::string save;     ///< A label to keep today's builds under, unless one is a regression.
  std::string against;  ///< A label whose builds take turns with today's.
  /// A result is a regression if its ratio is surely above this. Against a label, it is by default
  /// one if it is slower.
  std::optional<double> max_ratio;
};

struct GenerationResult {
  double prompt_tokens_per_second = 0;
  double new_tokens_per_second = 0;
  std::optional<ModelProfile> prompt_profile;  ///< The result's own is that of the new tokens.
};

/// One module at one combination of sizes.
struct BenchResult {
  std::filesystem::path module;
  Dimensions sizes;
  int threads = 1;
  std::vector<std::vector<int64_t>> input_shapes;
  Timing timing;
  /// Its time over that of the first module at the same sizes or input shapes, if there is one.
  std::optional<Ratio> ratio;
  std::optional<ModelProfile> profile;
  std::optional<GenerationResult> generation;  ///< Then `timing` is that of the whole of it.
  std::map<std::string, double> counters;      ///< As `Meters::per_call` gives them.
  std::string
      label;  ///< If it is a kept build. The next result is today's, with its ratio to this.
  std::string pool;
  bool is_regression = false;
};

/// Times the modules' "main" in alternation, with inputs and outputs already in place. The
/// request's key may list several pools, with commas between them.
std::vector<BenchResult> bench(const std::vector<std::filesystem::path>& modules,
                               const BenchOptions& options);

}  // namespace hone
