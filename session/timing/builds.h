#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "database/benchmarks.h"
#include "session/running/open_module.h"

/// What `bench` times: today's modules, and those that the database keeps under a label.
namespace hone {

struct BuildToTime {
  std::filesystem::path path;
  PortableModule portable;
  /// A problem is built for one combination of sizes, and makes its own inputs.
  std::optional<Dimensions> problem_sizes;
  std::vector<Tensor> problem_inputs;
  std::string label;  ///< Empty for one of today's.
  std::string problem_setting;
};

/// One for each file, or for a problem one for each combination of sizes. No code is loaded.
/// A problem whose code has not been tuned takes its sizes and settings from the label `against`.
std::vector<BuildToTime> open_builds(const std::vector<std::filesystem::path>& paths,
                                     const CompileOptions& options, const std::string& against);

/// The label's build of the same file name or, if `is_only_file`, of the only name that it has.
/// Throws `InputError` if there is none.
BuildToTime kept_build_for(const BuildToTime& today, const std::string& label, bool is_only_file,
                           const TargetRequest& request);

/// Stores the builds under `label` unless that is empty, and the records, here and with the
/// tracker.
void keep(const std::vector<BuildToTime>& builds, const std::string& label,
          const std::vector<BenchRecord>& records, const TargetRequest& request);

}  // namespace hone
