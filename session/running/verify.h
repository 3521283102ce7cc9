#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "session/planning/compile_options.h"

namespace hone {

/// How one output of the compiled model compares with that of its plain schedules.
struct OutputCheck {
  std::string name;
  Dimensions sizes;
  /// In the L2 norm, over the elements that are finite in both. A problem's check has none.
  std::optional<double> relative_error;
  std::string problem;  ///< Empty when it passes.
};

/// Runs the model as `compile` would build it and with the plain schedules, and compares each
/// element as a trial does. `inputs` are as `read_inputs` takes them. The rest are random, and then
/// have each `Oddity` in turn.
std::vector<OutputCheck> verify_model(const std::filesystem::path& path,
                                      const std::vector<std::string>& inputs,
                                      const CompileOptions& options);

}  // namespace hone
