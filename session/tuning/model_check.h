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

  /// `inputs` is a sample, as `read_inputs` takes it, and may be empty. With one, the model is
  /// compiled, and run once if a kernel's sizes depend on data. A `generation` takes the place of
  /// both a sample and the options' sizes.
  ModelCheck(const Model& model, CompileOptions options, const std::vector<std::string>& inputs,
             const rpc::Generation& generation = {});

  /// One for each combination of sizes.
  const std::vector<ModelRun>& runs() const { return runs_; }

  /// A guess at the time that `compare` takes, if a run takes `run_time` on average.
  Seconds time_to_compare(Seconds run_time, bool has_old_winners) const;

  /// Times the untuned module in alternation with those of the old and the new plans, in every run.
  /// `old_plans` is empty if nothing was tuned before. Returns nothing if all three are the same.
  /// Throws `InputError` if the model cannot run on its inputs, and `Error` if stopped.
  std::optional<ModelComparison> compare(const std::vector<KernelPlan>& old_plans,
                                         const std::vector<KernelPlan>& new_plans,
                                         const std::stop_token& stop);

 private:
  struct Build {
    std::vector<KernelPlan> plans;
    std::optional<PortableModule> module;
  };

  size_t number_of(const std::vector<KernelPlan>& plans);
  void plan_untuned(const std::stop_token& stop);
  void compile_all(const std::stop_token& stop);
  rpc::ModuleCall call_of(const Build& build, const ModelRun& run) const;

  const Model& model_;
  CompileOptions options_;
  GivenInputs given_;
  std::vector<ModelRun> runs_;
  std::vector<Build> builds_;  ///< Distinct; the first is untuned.
};

/// Which module to keep, given their times at one set of sizes.
KeptSchedules choose_schedules(const Timing& untuned, const Timing& old, const Timing& fresh);

}  // namespace hone
