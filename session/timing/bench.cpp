#include "session/timing/bench.h"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <iterator>
#include <list>
#include <utility>

#include "runners/module_calls.h"
#include "runtime/state/generator.h"
#include "runtime/target/json.h"
#include "session/base/model_file.h"
#include "session/model/decoder_sizes.h"
#include "session/remote/call_modules.h"
#include "session/running/inputs.h"
#include "session/timing/builds.h"

namespace hone {
namespace {

/// Against a kept build, turns are this short, so that a neighbour's load seldom falls on one side.
constexpr Milliseconds short_turn{5};
/// While a regression can be neither shown nor ruled out, the timing is repeated this often.
constexpr int most_repeats = 3;

bool has_dimension(const BuildToTime& build, const std::string& name) {
  return std::ranges::count(build.portable.module.function("main").dimensions, name) > 0 ||
         (build.problem_sizes && build.problem_sizes->contains(name));
}

/// Leaves out the sizes that are meant for another of the builds.
DimensionSizes sizes_for(const BuildToTime& build, const std::vector<BuildToTime>& all,
                         DimensionSizes sizes) {
  for (Dimensions& entry : sizes) {
    std::erase_if(entry, [&](const auto& size) {
      const auto has_it = [&](const BuildToTime& each) { return has_dimension(each, size.first); };
      return !has_it(build) && std::ranges::any_of(all, has_it);
    });
  }
  return sizes;
}

/// The time of two phases that took turns.
Timing sum_of(Timing first, const Timing& second) {
  for (Milliseconds Timing::* field : {&Timing::median, &Timing::min, &Timing::low, &Timing::high,
                                       &Timing::p90, &Timing::p99, &Timing::max})
    first.*field += second.*field;
  first.runs = std::min(first.runs, second.runs);
  for (size_t i = 0; i < first.rounds.size(); ++i) first.rounds[i] += second.rounds.at(i);
  return first;
}

Timing timing_of_phases(std::span<const rpc::CallResult> timed) {
  return timed.size() == 1 ? timing_of(timed[0]) : sum_of(timing_of(timed[0]), timing_of(timed[1]));
}

/// One job on one device. A result has one call, or two for a generation: one takes in the prompt,
/// and one makes the new tokens.
class Bench {
 public:
  Bench(const std::vector<std::filesystem::path>& paths, const BenchOptions& options)
      : options_(options),
        fleet_(options.compile.target.fleet),
        builds_(open_builds(paths, options.compile, options.against)) {
    fleet_.stop = options.stop;
    if (options.generation)
      require_sensible(options.generation, options.compile.sizes, options.inputs);
    for (const BuildToTime& today : builds_) {
      std::optional<BuildToTime> kept;
      if (!options.against.empty())
        kept = kept_build_for(today, options.against, paths.size() == 1, options.compile.target);
      const int threads = threads_to_run(today.portable.module, options.compile.target);
      for (const auto& [sizes, inputs] : runs_of(today)) {
        if (kept) add(*kept, threads, sizes, inputs);
        add(today, threads, sizes, inputs);
      }
    }
  }

  const std::vector<BenchResult>& run() {
    job_.time_each_ms = options_.time_each.count() / (options_.generation ? 2 : 1);
    job_.profile = options_.profile;
    job_.counters = options_.counters;
    if (!options_.against.empty())
      job_.most_rounds = static_cast<int>(std::min(job_.time_each_ms / short_turn.count(), 1e6));
    const std::vector<rpc::CallResult> timed = call_modules(job_, fleet_);
    const size_t each = timed.size() / results_.size();
    for (size_t i = 0; i < results_.size(); ++i) {
      take(i, std::span(timed).subspan(i * each, each));
      compare(i);
    }
    for (int repeat = 0; repeat < most_repeats && is_in_doubt(); ++repeat) add_rounds();
    return results_;
  }

  /// The timings, and the builds unless `label` is empty.
  void store(const std::string& label) const {
    const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
    const std::string pool = fleet_.key.empty() ? "" : ", in the pool " + fleet_.key;
    std::vector<BenchRecord> records;
    for (size_t i = 0; i < results_.size(); ++i) {
      const BenchResult& result = results_[i];
      if (!result.label.empty()) continue;
      records.push_back({now.count(), result.module.filename(), result.sizes,
                         describe(target_of(i)) + pool, label, result.timing.median.count(),
                         result.timing.p99.count(), options_.against,
                         result.ratio.value_or(Ratio()).median, result.is_regression});
    }
    keep(builds_, label, records, options_.compile.target);
  }

 private:
  std::vector<std::pair<Dimensions, std::vector<Tensor>>> runs_of(const BuildToTime& build) const {
    if (options_.generation) return {{}};
    const Module& module = build.portable.module;
    const FunctionSignature& main = module.function("main");
    GivenInputs given = read_inputs(main, options_.inputs);
    if (build.problem_sizes) {
      for (size_t i = 0; i < given.size(); ++i)
        given[i] = given[i].value_or(build.problem_inputs[i]);
      return {{*build.problem_sizes, require_all(main, given)}};
    }
    std::vector<std::pair<Dimensions, std::vector<Tensor>>> runs;
    for (const Dimensions& sizes :
         sizes_to_run(main, given, sizes_for(build, builds_, options_.compile.sizes)))
      runs.emplace_back(sizes, complete_inputs(module, given, sizes));
    return runs;
  }

  void add(const BuildToTime& build, int threads, const Dimensions& sizes,
           const std::vector<Tensor>& inputs) {
    const auto& [module, file] = build.portable;
    BenchResult& result = results_.emplace_back(BenchResult{.module = build.path,
                                                            .sizes = sizes,
                                                            .threads = threads,
                                                            .label = build.label,
                                                            .pool = fleet_.key});
    for (const Tensor& input : inputs) result.input_shapes.push_back(input.shape());
    modules_.push_back(module);
    if (!options_.generation) return job_.calls.push_back({file, threads, inputs});
    require_generator(module.function("main"));
    const int64_t prompt = options_.generation.prompt;
    job_.calls.push_back({file, threads, {}, {.prompt = prompt}});
    job_.calls.push_back(
        {file, threads, {}, {.past = prompt, .new_tokens = options_.generation.new_tokens}});
  }

  Target target_of(size_t i) const {
    Target target = modules_[i].target();
    target.threads = results_[i].threads;
    return target;
  }

  std::optional<ModelProfile> profile(size_t i, const rpc::CallResult& timed) {
    if (!options_.profile) return std::nullopt;
    if (const Target target = target_of(i); std::exchange(measured_, target) != target)
      roofline_ = measure_roofline(target, fleet_);
    return profile_of(modules_[i], timed.times.kernels, roofline_);
  }

  void take(size_t i, std::span<const rpc::CallResult> timed) {
    BenchResult& result = results_[i];
    result.timing = timing_of_phases(timed);
    result.profile = profile(i, timed.back());
    for (const rpc::CallResult& call : timed) {
      for (const auto& counter : call.times.counters)
        result.counters[counter.name] += counter.value;
    }
    if (!options_.generation) return;
    const auto rate = [](int64_t tokens, const rpc::CallResult& call) {
      return 1e3 * static_cast<double>(tokens) / call.times.median_ms;
    };
    result.generation = {rate(options_.generation.prompt, timed[0]),
                         rate(options_.generation.new_tokens, timed[1]), profile(i, timed[0])};
  }

  bool is_in_doubt() const {
    const double limit = options_.max_ratio.value_or(1 + Ratio::least_difference);
    return !options_.against.empty() && std::ranges::any_of(results_, [&](const BenchResult& each) {
      return each.ratio && !each.is_regression &&
             each.ratio->high > limit + Ratio::least_difference / 2;
    });
  }

  /// They count for the ratios only.
  void add_rounds() {
    job_.profile = job_.counters = false;
    const std::vector<rpc::CallResult> timed = call_modules(job_, fleet_);
    const size_t each = timed.size() / results_.size();
    for (size_t i = 0; i < results_.size(); ++i) {
      std::ranges::copy(timing_of_phases(std::span(timed).subspan(i * each, each)).rounds,
                        std::back_inserter(results_[i].timing.rounds));
      compare(i);
    }
  }

  const BenchResult* baseline_of(size_t i) const {
    const BenchResult& result = results_[i];
    if (!options_.against.empty()) return result.label.empty() ? &results_[i - 1] : nullptr;
    for (size_t first = 0; first < i && results_[first].module == results_[0].module; ++first) {
      const bool is_other_size =
          is_problem_file(result.module) && result.module == results_[0].module;
      if (results_[first].sizes == result.sizes ||
          (!is_other_size && results_[first].input_shapes == result.input_shapes))
        return &results_[first];
    }
    return nullptr;
  }

  void compare(size_t i) {
    const BenchResult* baseline = baseline_of(i);
    if (baseline == nullptr) return;
    BenchResult& result = results_[i];
    const Ratio& ratio = result.ratio.emplace(ratio_of(result.timing, baseline->timing));
    result.is_regression = options_.max_ratio ? ratio.low > *options_.max_ratio
                                              : !options_.against.empty() && ratio.is_slower();
  }

  BenchOptions options_;
  FleetRequest fleet_;
  std::vector<BuildToTime> builds_;  ///< Today's.
  rpc::ModuleJob job_;
  std::vector<BenchResult> results_;
  std::vector<Module> modules_;     ///< For each result.
  std::optional<Target> measured_;  ///< Whose roofline is at hand.
  Roofline roofline_;
};

}  // namespace

std::vector<BenchResult> bench(const std::vector<std::filesystem::path>& modules,
                               const BenchOptions& options) {
  if (options.max_ratio && !(*options.max_ratio > 0))
    throw InputError("--max-ratio must be above 0");
  if (options.max_ratio && modules.size() < 2 && options.against.empty())
    throw InputError("--max-ratio needs two modules to compare, or --against");
  refuse_idle_options(modules, options.compile);
  std::vector<std::string> pools;
  boost::split(pools, options.compile.target.fleet.key, boost::is_any_of(","));
  if (pools.size() > 1 && std::ranges::count(pools, "") > 0)
    throw InputError("--key lists an empty name");
  std::vector<BenchResult> results;
  std::list<Bench> benches;
  for (const std::string& pool : pools) {
    BenchOptions on_pool = options;
    on_pool.compile.target.fleet.key = pool;
    std::ranges::copy(benches.emplace_back(modules, on_pool).run(), std::back_inserter(results));
  }
  if (options.save.empty() && options.against.empty()) return results;
  // Pools may share a label's build, and a regression must not become the next run's baseline.
  const bool has_regressed = std::ranges::any_of(results, &BenchResult::is_regression);
  for (const Bench& each : benches) each.store(has_regressed ? "" : options.save);
  return results;
}

}  // namespace hone
