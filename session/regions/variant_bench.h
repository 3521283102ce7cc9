#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "runners/benchmark.h"
#include "session/model/runs.h"
#include "session/planning/plan_kernels.h"
#include "session/planning/variants.h"
#include "session/running/open_module.h"

namespace hone {

/// Builds, runs and times whole variants of a model, on the devices that tune it. Each method
/// throws `Error` once its `stop` is requested.
class VariantBench {
 public:
  /// Bars the instructions that fail on those devices.
  using Check = std::function<void(Model&)>;

  /// Timings are made at the sizes of `runs`, on `given` and on random inputs for the rest.
  VariantBench(const Variants& variants, const Database& database, Check check,
               std::vector<ModelRun> runs, GivenInputs given);

  struct Build {
    Model model;
    PortableModule module;
  };

  const Variants& variants() const { return variants_; }
  const std::vector<ModelRun>& runs() const { return runs_; }
  void check(Model& model) const { check_(model); }

  /// With each task's best schedule. A kernel keeps the one that it got, until that is forgotten.
  Build build(const Chosen& chosen, const std::stop_token& stop);
  void forget_schedules() { plans_.clear(); }

  std::vector<Tensor> run(const PortableModule& module, const std::vector<Tensor>& inputs,
                          const std::stop_token& stop) const;

  /// The time of `baseline` over that of `module`, in the geometric mean over the runs.
  double speedup(const PortableModule& module, const PortableModule& baseline,
                 const std::stop_token& stop) const;

  /// For a kernel's text, its time as a share of the first build's, averaged over the runs.
  using Turn = std::map<std::string, double>;
  using Profile = std::vector<std::pair<Turn, Turn>>;

  /// Times each kernel in its place in the model. The two builds take turns.
  Profile profile(const Build& first, const Build& second, const std::stop_token& stop) const;

  /// A guess at the time of one `build` and one `profile`, if all the runs take `run_time`.
  std::chrono::duration<double> time_to_profile(std::chrono::duration<double> run_time) const;

 private:
  rpc::ModuleCall call_of(const PortableModule& module, const ModelRun& run) const;
  std::vector<rpc::CallResult> call(const rpc::ModuleJob& job, const std::stop_token& stop) const;

  const Variants& variants_;
  const Database& database_;
  Check check_;
  std::vector<ModelRun> runs_;
  GivenInputs given_;
  std::map<std::string, KernelPlan> plans_;  ///< By the kernel's text.
};

}  // namespace hone
