#include "api/bench.h"

#include <algorithm>
#include <map>

#include "api/inputs.h"
#include "api/remote_device.h"
#include "runtime/error.h"
#include "runtime/executor.h"
#include "runtime/host_lock.h"

namespace hone {
namespace {

bool has_dimension(const Module& module, const std::string& name) {
  const std::vector<std::string>& dimensions = module.function("main").dimensions;
  return std::find(dimensions.begin(), dimensions.end(), name) != dimensions.end();
}

/// Leaves out the sizes that are meant for another of the modules.
DimensionSizes sizes_for(const Module& module, const std::vector<Module>& all,
                         DimensionSizes sizes) {
  std::erase_if(sizes, [&](const auto& entry) {
    const auto has_it = [&](const Module& each) { return has_dimension(each, entry.first); };
    return !has_it(module) && std::any_of(all.begin(), all.end(), has_it);
  });
  return sizes;
}

void set_timings(std::vector<BenchResult>& results, const std::vector<Timing>& timings) {
  for (size_t i = 0; i < timings.size(); ++i) {
    results[i].timing = timings[i];
    size_t first = 0;
    while (results[first].sizes != results[i].sizes) ++first;
    if (first < i) results[i].ratio = ratio_of(timings[i], timings[first]);
  }
}

std::vector<BenchResult> bench_remotely(const std::vector<std::filesystem::path>& paths,
                                        const BenchOptions& options) {
  if (options.profile) throw InputError("--profile works only on this machine; leave out --key");
  std::vector<PortableModule> remote;
  std::vector<Module> modules;
  for (const std::filesystem::path& path : paths) {
    modules.push_back(remote.emplace_back(PortableModule::open(path, options.compile)).module);
  }
  std::vector<rpc::ModuleCall> calls;
  std::vector<BenchResult> results;
  for (size_t i = 0; i < modules.size(); ++i) {
    const FunctionSignature& main = modules[i].function("main");
    const GivenInputs given = read_inputs(main, options.inputs);
    for (const Dimensions& sizes :
         sizes_to_run(main, given, sizes_for(modules[i], modules, options.compile.sizes))) {
      calls.push_back(
          remote[i].call(complete_inputs(modules[i], given, sizes), options.compile.target));
      results.push_back({paths[i], sizes, calls.back().threads});
    }
  }
  set_timings(results,
              time_remotely(std::move(calls), options.time_each, options.compile.target.fleet));
  return results;
}

/// The calls to time, and the executors that they share: one for each number of threads.
class Bench {
 public:
  void add(BenchResult result, const Module& module, const GivenInputs& given) {
    Executor& executor = executors_.try_emplace(result.threads, result.threads).first->second;
    calls_.emplace_back(
        SavedCall(executor, module, "main", complete_inputs(module, given, result.sizes)));
    targets_.emplace_back(module.target()).threads = result.threads;
    results_.push_back(std::move(result));
  }

  void time(Milliseconds time_each) {
    const HostLock lock(HostLock::Purpose::timing);
    set_timings(results_, time_in_turns(calls_, time_each));
  }

  void profile(Milliseconds time_each) {
    for (size_t i = 0; i < results_.size(); ++i) {
      const bool same_target = i > 0 && targets_[i] == targets_[i - 1];
      const Roofline roofline =
          same_target ? results_[i - 1].profile->roofline : measure_roofline(targets_[i]);
      results_[i].profile =
          profile_call(executors_.at(results_[i].threads), calls_[i], roofline, time_each);
    }
  }

  const std::vector<BenchResult>& results() const { return results_; }

 private:
  std::map<int, Executor> executors_;
  std::vector<std::function<void()>> calls_;
  std::vector<Target> targets_;
  std::vector<BenchResult> results_;
};

}  // namespace

std::vector<BenchResult> bench(const std::vector<std::filesystem::path>& modules,
                               const BenchOptions& options) {
  if (!options.compile.target.fleet.key.empty()) return bench_remotely(modules, options);
  std::vector<Module> opened;
  for (const std::filesystem::path& path : modules) {
    opened.push_back(open_module(path, options.compile));
  }
  Bench bench;
  for (size_t i = 0; i < opened.size(); ++i) {
    const FunctionSignature& main = opened[i].function("main");
    const GivenInputs given = read_inputs(main, options.inputs);
    const int threads = threads_to_run(opened[i], options.compile.target);
    for (const Dimensions& sizes :
         sizes_to_run(main, given, sizes_for(opened[i], opened, options.compile.sizes))) {
      bench.add({modules[i], sizes, threads}, opened[i], given);
    }
  }
  bench.time(options.time_each);
  if (options.profile) bench.profile(options.time_each);
  return bench.results();
}

}  // namespace hone
