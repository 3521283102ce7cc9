#include "session/timing/bench.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runners/base/this_device.h"
#include "runners/module_calls.h"
#include "runners/time_kernels.h"
#include "runtime/base/host_lock.h"
#include "runtime/state/generator.h"
#include "runtime/vm/executor.h"
#include "session/base/model_file.h"
#include "session/base/stop.h"
#include "session/compiling/compile.h"
#include "session/model/decoder_sizes.h"
#include "session/remote/call_modules.h"
#include "session/running/inputs.h"
#include "session/running/open_module.h"

namespace hone {
namespace {

bool has_dimension(const Module& module, const std::string& name) {
  const std::vector<std::string>& dimensions = module.function("main").dimensions;
  return std::find(dimensions.begin(), dimensions.end(), name) != dimensions.end();
}

/// Leaves out the sizes that are meant for another of the modules.
DimensionSizes sizes_for(const Module& module, const std::vector<Module>& all,
                         DimensionSizes sizes) {
  for (Dimensions& entry : sizes) {
    std::erase_if(entry, [&](const auto& size) {
      const auto has_it = [&](const Module& each) { return has_dimension(each, size.first); };
      return !has_it(module) && std::any_of(all.begin(), all.end(), has_it);
    });
  }
  return sizes;
}

std::vector<std::vector<int64_t>> shapes_of(const std::vector<Tensor>& tensors) {
  std::vector<std::vector<int64_t>> shapes;
  for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape());
  return shapes;
}

void set_timings(std::vector<BenchResult>& results, const std::vector<Timing>& timings) {
  for (size_t i = 0; i < timings.size(); ++i) {
    results[i].timing = timings[i];
    for (size_t first = 0; first < i && results[first].module == results[0].module; ++first) {
      if (results[first].sizes != results[i].sizes &&
          results[first].input_shapes != results[i].input_shapes)
        continue;
      results[i].ratio = ratio_of(timings[i], timings[first]);
      break;
    }
  }
}

Target running_on(Target target, int threads) {
  target.threads = threads;
  return target;
}

/// `modules` and `kernels` have an entry for each result.
void set_profiles(std::vector<BenchResult>& results, const std::vector<Module>& modules,
                  const std::vector<std::vector<TimedKernel>>& kernels, const FleetRequest& fleet) {
  Roofline roofline;
  std::optional<Target> measured;
  for (size_t i = 0; i < results.size(); ++i) {
    const Target target = running_on(modules[i].target(), results[i].threads);
    if (std::exchange(measured, target) != target) roofline = measure_roofline(target, fleet);
    results[i].profile = profile_of(modules[i], kernels[i], roofline);
  }
}

std::vector<BenchResult> bench_remotely(const std::vector<std::filesystem::path>& paths,
                                        const BenchOptions& options) {
  std::vector<PortableModule> remote;
  std::vector<Module> modules;
  for (const std::filesystem::path& path : paths) {
    modules.push_back(remote.emplace_back(PortableModule::open(path, options.compile)).module);
  }
  std::vector<rpc::ModuleCall> calls;
  std::vector<Module> called;
  std::vector<BenchResult> results;
  for (size_t i = 0; i < modules.size(); ++i) {
    const FunctionSignature& main = modules[i].function("main");
    const int threads = threads_to_run(modules[i], options.compile.target);
    const GivenInputs given = read_inputs(main, options.inputs);
    for (const Dimensions& sizes :
         sizes_to_run(main, given, sizes_for(modules[i], modules, options.compile.sizes))) {
      calls.push_back({remote[i].file, threads, complete_inputs(modules[i], given, sizes)});
      results.push_back({paths[i], sizes, threads, shapes_of(calls.back().inputs)});
      called.push_back(modules[i]);
    }
  }
  const FleetRequest& fleet = options.compile.target.fleet;
  std::vector<Timing> timings;
  std::vector<std::vector<TimedKernel>> kernels;
  for (const rpc::CallResult& result :
       call_remotely({std::move(calls), options.time_each.count(), options.profile}, fleet)) {
    timings.push_back(timing_of(result));
    kernels.push_back(result.times.kernels);
  }
  set_timings(results, timings);
  if (options.profile) set_profiles(results, called, kernels, fleet);
  return results;
}

/// The time of two phases that took turns.
Timing sum_of(Timing first, const Timing& second) {
  first.median += second.median;
  first.min += second.min;
  first.low += second.low;
  first.high += second.high;
  first.runs = std::min(first.runs, second.runs);
  for (size_t i = 0; i < first.rounds.size(); ++i) first.rounds[i] += second.rounds.at(i);
  return first;
}

/// Times two calls for each module: one takes in the prompt, and one makes the new tokens.
std::vector<BenchResult> bench_generation(const std::vector<std::filesystem::path>& paths,
                                          const BenchOptions& options) {
  require_sensible(options.generation, options.compile.sizes, options.inputs);
  const int64_t prompt = options.generation.prompt;
  const int64_t made = options.generation.new_tokens;
  rpc::ModuleJob job{.time_each_ms = options.time_each.count() / 2, .profile = options.profile};
  std::vector<BenchResult> results;
  std::vector<Module> modules;
  for (const std::filesystem::path& path : paths) {
    const PortableModule opened = PortableModule::open(path, options.compile);
    require_generator(opened.module.function("main"));
    const int threads = threads_to_run(opened.module, options.compile.target);
    job.calls.push_back({opened.file, threads, {}, {.prompt = prompt}});
    job.calls.push_back({opened.file, threads, {}, {.past = prompt, .new_tokens = made}});
    results.push_back({.module = path, .threads = threads});
    modules.push_back(opened.module);
  }
  FleetRequest fleet = options.compile.target.fleet;
  fleet.stop = options.stop;
  const std::vector<rpc::CallResult> timed = call_modules(job, fleet);
  const auto rate = [](int64_t tokens, const rpc::CallResult& result) {
    return 1e3 * static_cast<double>(tokens) / result.times.median_ms;
  };
  std::vector<Timing> timings;
  for (size_t i = 0; i < results.size(); ++i) {
    const rpc::CallResult& first = timed[2 * i];
    const rpc::CallResult& second = timed[2 * i + 1];
    timings.push_back(sum_of(timing_of(first), timing_of(second)));
    results[i].generation = {rate(prompt, first), rate(made, second)};
    if (!options.profile) continue;
    const Roofline roofline =
        measure_roofline(running_on(modules[i].target(), results[i].threads), fleet);
    results[i].generation->prompt_profile = profile_of(modules[i], first.times.kernels, roofline);
    results[i].profile = profile_of(modules[i], second.times.kernels, roofline);
  }
  set_timings(results, timings);
  return results;
}

/// The calls to time, and the executors that they share: one for each number of threads.
class Bench {
 public:
  void add(BenchResult result, const Module& module, const GivenInputs& given) {
    Executor& executor = executors_.try_emplace(result.threads, result.threads).first->second;
    const std::vector<Tensor> inputs = complete_inputs(module, given, result.sizes);
    result.input_shapes = shapes_of(inputs);
    calls_.emplace_back(executor, module, "main", inputs);
    modules_.push_back(module);
    results_.push_back(std::move(result));
  }

  void time(Milliseconds time_each, const std::stop_token& stop) {
    std::vector<TimedCall> timers = timers_of(calls_);
    for (TimedCall& timer : timers) {
      timer = [&stop, timer] {
        throw_if_stopped(stop);
        return timer();
      };
    }
    const HostLock lock(HostLock::Purpose::timing, stop);
    set_timings(results_, time_in_turns(timers, time_each));
  }

  void profile(Milliseconds time_each) {
    std::vector<std::vector<TimedKernel>> kernels;
    for (size_t i = 0; i < results_.size(); ++i) {
      const HostLock lock(HostLock::Purpose::timing);
      kernels.push_back(time_kernels(executors_.at(results_[i].threads), calls_[i], time_each));
    }
    set_profiles(results_, modules_, kernels, {});
  }

  const std::vector<BenchResult>& results() const { return results_; }

 private:
  std::map<int, Executor> executors_;
  std::vector<SavedCall> calls_;
  std::vector<Module> modules_;
  std::vector<BenchResult> results_;
};

}  // namespace

std::vector<BenchResult> bench(const std::vector<std::filesystem::path>& modules,
                               const BenchOptions& options) {
  refuse_idle_options(modules, options.compile);
  if (options.generation) return bench_generation(modules, options);
  if (!options.compile.target.fleet.key.empty()) return bench_remotely(modules, options);
  // Compiling may fork to check instructions, which it cannot once a module has loaded a driver.
  std::map<std::filesystem::path, Bytes> compiled;
  for (const std::filesystem::path& path : modules) {
    if (is_model_file(path)) compiled[path] = compile_file(path, options.compile);
  }
  std::vector<Module> opened;
  std::vector<int> threads;
  for (const std::filesystem::path& path : modules) {
    opened.push_back(compiled.contains(path) ? Module::from_bytes(compiled[path])
                                             : Module::load(path));
    threads.push_back(threads_to_run(opened.back(), options.compile.target));
  }
  const OnFastestCores pinned(threads.empty() ? 0 : std::ranges::max(threads));
  Bench bench;
  for (size_t i = 0; i < opened.size(); ++i) {
    const FunctionSignature& main = opened[i].function("main");
    const GivenInputs given = read_inputs(main, options.inputs);
    for (const Dimensions& sizes :
         sizes_to_run(main, given, sizes_for(opened[i], opened, options.compile.sizes))) {
      bench.add({modules[i], sizes, threads[i]}, opened[i], given);
    }
  }
  bench.time(options.time_each, options.stop);
  if (options.profile) bench.profile(options.time_each);
  return bench.results();
}

}  // namespace hone
