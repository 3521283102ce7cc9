#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "runners/benchmark.h"
#include "session/model/runs.h"
#include "session/planning/plan_kernels.h"
#include "session/running/open_module.h"
#include "session/tuning/tune_report.h"

namespace hone {

/// Runs the whole of a model that is being tuned, on the devices that tune it.
class ModelCheck {
 public:
  using Seconds = std::chrono::duration<double>;

  /// `usual` is the model that no tuning has changed. `inputs` is a sample, as `read_inputs` takes
  /// it, and may be empty; with a `max_error` it may be several. With any, the model is compiled. A
  /// `generation` takes the place of both a sample and the options' sizes.
  ModelCheck(const Model& usual, CompileOptions options, const std::vector<std::string>& inputs,
             const rpc::Generation& generation = {});

  /// One for each combination of sizes. If a kernel's sizes depend on data and there is a sample,
  /// it runs this variant of the model to see them.
  std::vector<ModelRun> runs_of(const Model& model) const;

  /// The first gives the sizes, and is what the model is timed on. There is at least one.
  const std::vector<GivenInputs>& samples() const { return samples_; }
  /// Of `usual`, if there are `inputs`.
  const PortableModule& untuned_module() const { return builds_.at(0).module.value(); }
  /// The new one of the last `compare` that gave a result.
  const PortableModule& new_module() const { return builds_.at(fresh_).module.value(); }

  /// A variant of the model, which must outlive this object, and its schedules.
  struct Planned {
    const Model* model;
    std::vector<KernelPlan> plans;
  };

  /// A guess at the time that `compare` takes, if a run takes `run_time` on average.
  Seconds time_to_compare(Seconds run_time, bool has_old_winners) const;

  /// Times the untuned module in alternation with the old and the new one, in every run. There is
  /// no old one if nothing was tuned before. Returns nothing if all three are the same. Throws
  /// `InputError` if the model cannot run on its inputs, and `Error` if stopped.
  std::optional<ModelComparison> compare(const std::optional<Planned>& old_planned,
                                         const Planned& new_planned, const std::stop_token& stop);

 private:
  struct Build : Planned {
    std::optional<PortableModule> module;
  };

  size_t number_of(const Planned& planned);
  Planned plan_untuned(const Model& model, const std::stop_token& stop) const;
  void compile_all(const std::stop_token& stop);
  rpc::ModuleCall call_of(const PortableModule& module, const ModelRun& run) const;

  const Model& model_;
  CompileOptions options_;
  std::vector<GivenInputs> samples_ = {GivenInputs()};
  bool has_inputs_;
  std::vector<ModelRun> runs_;
  std::vector<Build> builds_;  ///< Distinct; the first is untuned.
  size_t fresh_ = 0;
};

/// Which module to keep, given their times at one set of sizes.
KeptSchedules choose_schedules(const Timing& untuned, const Timing& old, const Timing& fresh);

}  // namespace hone
