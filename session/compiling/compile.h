#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <vector>

#include "session/planning/plan_kernels.h"
#include "session/problems/source/settings.h"

namespace hone {

/// Loads a model for the options' target, with the regions that tuning chose. With a tracker, it
/// also syncs the model's records. For a GPU of this machine it may fork, to check instructions, so
/// call it before loading any module.
Model load_model(const std::filesystem::path& path, const CompileOptions& options);
/// The same, for a program that has been read and a target that has its prices. `path` names it.
Model load_model(Program program, const std::filesystem::path& path, const Target& target,
                 const CompileOptions& options);

/// The bytes of the module. Move the model in to halve the peak memory. Throws `Error` if stopped.
Bytes compile(Model model, const std::vector<KernelPlan>& plans, const LoopPass& pass = {},
              const std::stop_token& stop = {});

/// Loads, plans and compiles a model.
Bytes compile_file(const std::filesystem::path& path, const CompileOptions& options);

struct Compilation {
  Target target;
  std::vector<KernelPlan> plans;
  std::optional<size_t> bytes;                ///< Of the file, if it was written.
  std::optional<source::Setting> parameters;  ///< Of a problem.
};

/// Writes a module, or for an `.a` file a static library and its header, with the greatest of the
/// options' sizes as its bounds. With `require_tuned`, it writes nothing if a kernel lacks tuning.
/// For a problem it writes a module, or a header with its parameters.
Compilation compile_to_file(const std::filesystem::path& model, const std::filesystem::path& file,
                            const CompileOptions& options, bool require_tuned);

}  // namespace hone
