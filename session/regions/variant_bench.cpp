#include "session/regions/variant_bench.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runners/module_calls.h"
#include "session/compiling/compile.h"
#include "session/model/stored_task.h"
#include "session/planning/verdict.h"
#include "session/remote/call_modules.h"

namespace hone {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Milliseconds time_for_each_module{200};
/// The fewest that give an interval, and enough for a short model, whose turns are noisier.
constexpr size_t fewest_turns = 6;
constexpr size_t most_turns = 24;
/// A device runs a call for its outputs and to count its kernels before it times them.
constexpr double runs_in_a_turn = 3;

double total_ms(const rpc::CallResult& result) {
  double total = 0;
  for (const TimedKernel& kernel : result.times.kernels) total += kernel.ms;
  return total;
}

}  // namespace

VariantBench::VariantBench(const Variants& variants, const Database& database, Check check,
                           std::vector<ModelRun> runs, GivenInputs given)
    : variants_(variants),
      database_(database),
      check_(std::move(check)),
      runs_(std::move(runs)),
      given_(std::move(given)) {}

VariantBench::Build VariantBench::build(const Chosen& chosen, const std::stop_token& stop) {
  Model model = variants_.prepare(chosen);
  check_(model);
  Verdict accepting(database_, model);
  for (const ModelTask& task : tasks_of(model, runs_))
    accepting.accept(database_, task_key(stored_task(model, task)));
  Model unplanned = model;
  std::erase_if(unplanned.kernels,
                [&](const auto& kernel) { return plans_.contains(kernel.text); });
  CompileOptions options = variants_.options();
  options.target.fleet.stop = stop;
  std::vector<KernelPlan> plans = plan_kernels(unplanned, options, database_, accepting);
  for (size_t i = 0; i < plans.size(); ++i) plans_.emplace(unplanned.kernels[i].text, plans[i]);
  plans.clear();
  for (const ModelKernel& kernel : model.kernels) plans.push_back(plans_.at(kernel.text));
  const PortableModule module(compile(model, plans, {}, stop));
  return {std::move(model), module};
}

std::vector<Tensor> VariantBench::run(const PortableModule& module,
                                      const std::vector<Tensor>& inputs,
                                      const std::stop_token& stop) const {
  return call({{{module.file, variants_.usual().target.threads, inputs}}}, stop).at(0).outputs;
}

double VariantBench::speedup(const PortableModule& module, const PortableModule& baseline,
                             const std::stop_token& stop) const {
  double product = 1;
  for (const ModelRun& run : runs_) {
    const std::vector<rpc::CallResult> results =
        call({{call_of(module, run), call_of(baseline, run)}, time_for_each_module.count()}, stop);
    product *= ratio_of(timing_of(results.at(1)), timing_of(results.at(0))).median;
  }
  return std::pow(product, 1 / static_cast<double>(runs_.size()));
}

VariantBench::Profile VariantBench::profile(const Build& first, const Build& second,
                                            const std::stop_token& stop) const {
  Profile turns(most_turns);
  for (const ModelRun& run : runs_) {
    const std::vector pair{call_of(first.module, run), call_of(second.module, run)};
    std::vector<rpc::CallResult> results;
    double spent_ms = 0;
    while (results.size() < 2 * most_turns && spent_ms < 2 * time_for_each_module.count()) {
      rpc::ModuleJob job{.profile = true};
      for (size_t turn = 0; turn < fewest_turns; ++turn)
        job.calls.insert(job.calls.end(), pair.begin(), pair.end());
      for (rpc::CallResult& result : call(job, stop)) {
        spent_ms += runs_in_a_turn * total_ms(result);
        results.push_back({.times = std::move(result.times)});
      }
    }
    // A run with fewer turns than another repeats them.
    for (size_t turn = 0; turn < most_turns; ++turn) {
      const size_t own = 2 * turn % results.size();
      const double unit = total_ms(results[own]) * static_cast<double>(runs_.size());
      for (const TimedKernel& kernel : results[own].times.kernels)
        turns[turn].first[kernel.calls.at(0).source] += kernel.ms / unit;
      for (const TimedKernel& kernel : results[own + 1].times.kernels)
        turns[turn].second[kernel.calls.at(0).source] += kernel.ms / unit;
    }
  }
  return turns;
}

Seconds VariantBench::time_to_profile(Seconds run_time) const {
  // Round figures for two cores.
  constexpr Seconds per_kernel{0.03};
  constexpr double packed_bytes_per_second = 400e6;
  const Model& model = variants_.usual();
  return per_kernel * model.kernels.size() +
         Seconds(static_cast<double>(model.weight_bytes) / packed_bytes_per_second) +
         2 * std::max<Seconds>(
                 fewest_turns * runs_in_a_turn * run_time,
                 std::min<Seconds>(most_turns * runs_in_a_turn * run_time, time_for_each_module));
}

rpc::ModuleCall VariantBench::call_of(const PortableModule& module, const ModelRun& run) const {
  return {module.file, variants_.usual().target.threads,
          complete_inputs(module.module, given_, run.sizes)};
}

std::vector<rpc::CallResult> VariantBench::call(const rpc::ModuleJob& job,
                                                const std::stop_token& stop) const {
  FleetRequest fleet = variants_.options().target.fleet;
  fleet.stop = stop;
  return call_modules(job, fleet);
}

}  // namespace hone
