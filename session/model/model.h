#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/backends/space.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/graph/graph.h"
#include "compiler/module/distinct_kernels.h"
#include "runtime/target/target.h"
#include "runtime/vm/module.h"
#include "session/model/decisions.h"
#include "session/model/dimension_sizes.h"

namespace hone {

/// With some spare rows, a trial fails if its code lets them into the result.
inline constexpr int64_t tuned_spare = 16;

/// One of a model's distinct kernels.
struct ModelKernel : DistinctKernel {
  /// False when its sizes do not follow from the model's inputs, as when they depend on data.
  bool tunable = true;
  bool feeds_a_step = false;  ///< A later kernel compares or rounds its result.
  /// It is narrow only if the user allows that, and the target has an instruction that gains by it.
  ProductPrecision precision = ProductPrecision::full;
  /// Those of the target's that its space would otherwise offer.
  std::set<std::string> failed_instructions;

  /// One that only writes a cache's new rows is not tuned either, since it is a short copy.
  bool depends_on_data() const { return !tunable && !has_only(CallRole::writes_cache); }
};

/// A program after the passes. Tuning, compiling and showing all start here, so that they agree on
/// what the kernels are.
struct Model {
  Program program;
  Target target;
  Decisions decisions;
  std::vector<Region> regions;          ///< Those that the passes offered, given `decisions`.
  std::vector<ModelKernel> kernels;     ///< In order of first call.
  std::vector<std::string> dimensions;  ///< The symbolic ones of its inputs.
  /// The sizes that count a cache's spare rows. Kernels are planned and tuned with `tuned_spare`.
  std::set<std::string> spares;
  int64_t weight_bytes = 0;
  bool cold_constants = false;            ///< Its weights exceed half the last-level cache.
  Accuracy accuracy = Accuracy::guarded;  ///< The loosest class of rewrite that may be used.
  /// The parts of a database that may hold its decisions, which are synced with its records.
  std::set<std::string> decision_parts;
  /// Is told what the user should know, such as that LLVM crashed on a schedule. It may be empty.
  std::function<void(const std::string&)> warn;

  /// Then its kernel's trials time the whole model.
  bool is_one_call() const {
    return kernels.size() == 1 && kernels[0].turns == std::vector<Expr>{1};
  }
  /// Whether each of these symbolic sizes is among `dimensions` or `spares`, and so known.
  bool has_dimensions(const std::vector<std::string>& sizes) const;
};

/// Reads an `.onnx` or `.hone` file. Throws `InputError`.
Program read_program(const std::filesystem::path& path, const IsGiven& is_given = {});

/// Runs the passes and finds the kernels. It starts no thread.
Model prepare_model(const Program& program, const Target& target, const Decisions& decisions = {});

/// A kernel with its extents.
struct ModelTask {
  const ModelKernel* kernel = nullptr;
  std::string name;       ///< The kernel's, and its sizes if it has any: "dense[seq=128]".
  Dimensions sizes;       ///< For each of `sizes_of(kernel->kernel)`.
  double calls = 0;       ///< In one run of the model on average, or in a whole generation.
  std::set<size_t> runs;  ///< Those that call it.
};

/// False if these sizes, which need not be all, make an extent negative or too large.
bool can_run_at(const Kernel& kernel, const Dimensions& sizes);

/// The options of the space that a kernel is tuned and compiled in. A symbolic size that `sizes`
/// lacks is planned for a middling value.
SpaceOptions space_options(const Model& model, const ModelKernel& kernel, const Dimensions& sizes);

}  // namespace hone
