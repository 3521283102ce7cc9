#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/module/build_module.h"
#include "session/model/model.h"
#include "session/remote/target.h"

namespace hone {

class Database;
class Verdict;

struct CompileOptions {
  TargetRequest target;  ///< Its database also gives the schedules. A missing one is not created.
  DimensionSizes sizes;  ///< For a dimension that it leaves out, every recorded size is used.
  bool untuned = false;  ///< Ignore the database.
  bool allow_winograd = true;
  IsGiven is_given;  ///< Keeps the weights that the caller will replace as inputs.
};

enum class ScheduleOrigin : uint8_t {
  tuned,     ///< Checked and timed on this target, even if the default won.
  analytic,  ///< The default.
};

/// "tuned" or "default".
std::string_view to_string(ScheduleOrigin origin);

/// The schedules that one kernel is compiled with.
struct KernelPlan {
  std::string name;
  bool tunable = true;
  ScheduleOrigin origin = ScheduleOrigin::analytic;
  std::string reason;  ///< Why it is not tuned, or why its winner is not used.
  std::vector<SizeVariant> variants;
  size_t wanted = 0;  ///< How many of them come first for being tuned or asked for.

  bool lacks_tuning() const { return tunable && origin != ScheduleOrigin::tuned; }
};

/// Loads a model for the options' target.
Model load_model(const std::filesystem::path& path, const CompileOptions& options);

/// A plan for each of `model.kernels`. Throws `InputError` for a file that is no tuning database.
std::vector<KernelPlan> plan_kernels(const Model& model, const CompileOptions& options);
/// The same, under this verdict in place of the stored one.
std::vector<KernelPlan> plan_kernels(const Model& model, const CompileOptions& options,
                                     const Database& database, const Verdict& verdict);

/// The bytes of the module. Move the model in to halve the peak memory. Throws `Error` if stopped.
Bytes compile(Model model, const std::vector<KernelPlan>& plans, const LoopPass& pass = {},
              const std::stop_token& stop = {});

/// Loads, plans and compiles a model.
Bytes compile_file(const std::filesystem::path& path, const CompileOptions& options);

struct Compilation {
  Target target;
  std::vector<KernelPlan> plans;
  std::optional<size_t> bytes;  ///< Of the file, if it was written.
};

/// With `require_tuned`, it writes nothing if a kernel lacks tuning.
Compilation compile_to_file(const std::filesystem::path& model, const std::filesystem::path& file,
                            const CompileOptions& options, bool require_tuned);

/// Whether the name ends in `.onnx` or `.hone`.
bool is_model_file(const std::filesystem::path& path);

/// Throws `InputError` if the files are all compiled already, and the options ask to compile them
/// otherwise.
void refuse_idle_options(const std::vector<std::filesystem::path>& modules,
                         const CompileOptions& options);

/// Loads an `.hmod` file, or compiles a model on the spot.
Module open_module(const std::filesystem::path& path, const CompileOptions& options);

/// The threads to run on: as many as were asked for, or else as many as the module was compiled for
/// and this machine, or a device of the pool, has.
int threads_to_run(const Module& module, const TargetRequest& request);

}  // namespace hone
