#include "session/tuning/model_check.h"

#include <algorithm>
#include <utility>

#include "runners/module_calls.h"
#include "session/base/stop.h"
#include "session/compiling/compile.h"
#include "session/model/decoder_sizes.h"
#include "session/remote/call_modules.h"
#include "session/running/inputs.h"

namespace hone {
namespace {

constexpr Milliseconds time_for_each_call{400};

/// On a noisy machine a real loss may not be certain, so one that is likely and large counts too.
bool loses_to(const Timing& timing, const Timing& baseline) {
  constexpr double likely_loss = 1.03;
  const Ratio ratio = ratio_of(timing, baseline);
  return ratio.is_slower() || ratio.median > likely_loss;
}

bool have_same_code(const KernelPlan& first, const KernelPlan& second) {
  return std::ranges::equal(first.variants, second.variants, {}, &SizeVariant::schedule,
                            &SizeVariant::schedule);
}

void add_rounds(const Timing& timing, Timing& total) {
  total.median += timing.median;
  total.rounds.resize(timing.rounds.size());
  for (size_t i = 0; i < timing.rounds.size(); ++i) total.rounds[i] += timing.rounds[i];
}

/// For a device that cannot hold all the modules at once: each turn of each is a job.
std::vector<Timing> time_apart(const rpc::ModuleJob& job, const FleetRequest& fleet) {
  constexpr int turns = 6;  // The fewest that give an interval.
  std::vector<std::vector<std::vector<Milliseconds>>> rounds(job.calls.size());
  for (int turn = 0; turn < turns; ++turn) {
    for (size_t i = 0; i < job.calls.size(); ++i) {
      const rpc::ModuleJob alone{{job.calls[i]}, job.time_each_ms / turns};
      rounds[i].push_back(timing_of(call_modules(alone, fleet).at(0)).rounds);
    }
  }
  std::vector<Timing> timings;
  std::ranges::transform(rounds, std::back_inserter(timings), summarize);
  return timings;
}

std::vector<Timing> time_calls(const rpc::ModuleJob& job, const FleetRequest& fleet) try {
  std::vector<Timing> timings;
  std::ranges::transform(call_modules(job, fleet), std::back_inserter(timings), timing_of);
  return timings;
} catch (const InputError&) {
  if (fleet.key.empty()) throw;
  return time_apart(job, fleet);
}

}  // namespace

ModelCheck::ModelCheck(const Model& usual, CompileOptions options,
                       const std::vector<std::string>& inputs, const rpc::Generation& generation)
    : model_(usual), options_(std::move(options)), has_inputs_(!inputs.empty()) {
  if (generation) {
    require_sensible(generation, options_.sizes, inputs);
    runs_ = runs_to_generate(usual, generation);
    return;
  }
  const FleetRequest& fleet = options_.target.fleet;
  std::vector<Dimensions> all_sizes;
  if (inputs.empty()) {
    all_sizes = combinations(usual.dimensions, options_.sizes);
  } else {
    number_of(plan_untuned(usual, fleet.stop));
    compile_all(fleet.stop);
    const FunctionSignature& main = builds_[0].module.value().module.function("main");
    samples_ = options_.max_error ? read_samples(main, inputs)
                                  : std::vector<GivenInputs>{read_inputs(main, inputs)};
    all_sizes = sizes_to_run(main, samples_[0], options_.sizes);
  }
  for (const Dimensions& sizes : all_sizes) runs_.push_back({sizes});
}

std::vector<ModelRun> ModelCheck::runs_of(const Model& model) const {
  std::vector<ModelRun> runs = runs_;
  if (!has_inputs_ || std::ranges::none_of(model.kernels, &ModelKernel::depends_on_data))
    return runs;
  const FleetRequest& fleet = options_.target.fleet;
  const PortableModule module =
      model.decisions == model_.decisions
          ? untuned_module()
          : PortableModule(compile(model, plan_untuned(model, fleet.stop).plans, {}, fleet.stop));
  for (ModelRun& run : runs) {
    const auto seen = call_modules({.calls = {call_of(module, run)}, .profile = true}, fleet);
    for (const TimedKernel& kernel : seen.at(0).times.kernels)
      std::ranges::copy(kernel.calls, std::back_inserter(run.calls));
  }
  return runs;
}

ModelCheck::Seconds ModelCheck::time_to_compare(Seconds run_time, bool has_old_winners) const {
  // Round figures for two cores and a wired network. If they are short, the next run knows better.
  constexpr Seconds per_variant{0.03};
  constexpr double packed_bytes_per_second = 400e6;
  constexpr double sent_bytes_per_second = 50e6;
  constexpr double calls_in_a_timing = 10;
  // A decoder's kernels have variants for both its tokens and its past.
  const double variants_if_symbolic = runs_[0].generation ? 12 : 4;
  double variants = 0;
  for (const ModelKernel& kernel : model_.kernels)
    variants += sizes_of(kernel.kernel).empty() ? 1 : variants_if_symbolic;
  const auto bytes = static_cast<double>(model_.weight_bytes);
  const Seconds building = variants * per_variant + Seconds(bytes / packed_bytes_per_second);
  const Seconds sending(options_.target.fleet.key.empty() ? 0 : bytes / sent_bytes_per_second);
  // The time of a generation is that of all its calls. Timing the prompt's piece takes the longest.
  if (runs_[0].generation) run_time /= static_cast<double>(runs_.size() * (runs_[0].repeats + 1));
  const Seconds timing = static_cast<double>(runs_.size()) *
                         std::max<Seconds>(time_for_each_call, calls_in_a_timing * run_time);
  const double modules = has_old_winners ? 3 : 2;
  return (modules - static_cast<double>(builds_.size())) * building + modules * (sending + timing);
}

std::optional<ModelComparison> ModelCheck::compare(const std::optional<Planned>& old_planned,
                                                   const Planned& new_planned,
                                                   const std::stop_token& stop) {
  if (builds_.empty()) number_of(plan_untuned(model_, stop));
  const size_t untuned = 0;
  const size_t old = old_planned ? number_of(*old_planned) : untuned;
  const size_t fresh = fresh_ = number_of(new_planned);
  if (builds_.size() == 1) return std::nullopt;
  compile_all(stop);
  rpc::ModuleJob job{.time_each_ms = time_for_each_call.count()};
  for (const ModelRun& run : runs_) {
    for (const Build& build : builds_) job.calls.push_back(call_of(build.module.value(), run));
  }
  FleetRequest fleet = options_.target.fleet;
  fleet.stop = stop;
  const std::vector<Timing> timings = time_calls(job, fleet);

  ModelComparison comparison;
  Timing all_old;
  Timing all_fresh;
  for (size_t run = 0; run < runs_.size(); ++run) {
    const auto timing = [&](size_t each) { return timings[run * builds_.size() + each]; };
    const double untuned_seconds = Seconds(timing(untuned).median).count();
    const auto seconds = [&](size_t each) {
      return untuned_seconds * ratio_of(timing(each), timing(untuned)).median;
    };
    comparison.runs.push_back({runs_[run].sizes, untuned_seconds, seconds(old), seconds(fresh),
                               choose_schedules(timing(untuned), timing(old), timing(fresh))});
    add_rounds(timing(old), all_old);
    add_rounds(timing(fresh), all_fresh);
  }
  const Ratio ratio = ratio_of(all_fresh, all_old);
  comparison.old_seconds = Seconds(all_old.median).count();
  comparison.new_seconds = comparison.old_seconds * ratio.median;
  comparison.low = ratio.low;
  comparison.high = ratio.high;
  return comparison;
}

size_t ModelCheck::number_of(const Planned& planned) {
  for (size_t i = 0; i < builds_.size(); ++i) {
    if (builds_[i].model->decisions == planned.model->decisions &&
        std::ranges::equal(builds_[i].plans, planned.plans, have_same_code)) {
      return i;
    }
  }
  builds_.push_back({planned});
  return builds_.size() - 1;
}

ModelCheck::Planned ModelCheck::plan_untuned(const Model& model,
                                             const std::stop_token& stop) const {
  CompileOptions untuned = options_;
  untuned.untuned = true;
  untuned.target.fleet.stop = stop;
  return {&model, plan_kernels(model, untuned)};
}

void ModelCheck::compile_all(const std::stop_token& stop) {
  for (Build& build : builds_) {
    if (!build.module) build.module.emplace(compile(*build.model, build.plans, {}, stop));
    throw_if_stopped(stop);
  }
}

rpc::ModuleCall ModelCheck::call_of(const PortableModule& module, const ModelRun& run) const {
  if (run.generation) return {module.file, model_.target.threads, {}, run.generation};
  return {module.file, model_.target.threads,
          complete_inputs(module.module, samples_[0], run.sizes)};
}

KeptSchedules choose_schedules(const Timing& untuned, const Timing& old, const Timing& fresh) {
  if (!loses_to(fresh, untuned) && !loses_to(fresh, old)) return KeptSchedules::fresh;
  return ratio_of(old, untuned).median <= 1 ? KeptSchedules::old : KeptSchedules::untuned;
}

}  // namespace hone
