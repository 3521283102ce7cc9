#include <dlfcn.h>

#include <algorithm>
#include <hone/tuning.hpp>

#include "compiler/backends/compile_kernel.h"
#include "database/database.h"
#include "report/report.h"
#include "runners/trial/worker.h"
#include "runtime/base/limits.h"
#include "runtime/target/json.h"
#include "session/compiling/compile.h"
#include "session/planning/open_problem.h"
#include "session/remote/sync.h"
#include "session/timing/bench.h"
#include "session/tuning/tune.h"

namespace hone::tuning {
namespace {

namespace fs = std::filesystem;

/// The program that we are part of may have threads already, so it must not fork. This runs as the
/// library loads, while a relative path to it still holds.
[[gnu::constructor]] void locate_worker_program() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&locate_worker_program), &library);
  std::error_code reported_on_starting;
  start_workers_from(fs::canonical(library.dli_fname, reported_on_starting).parent_path() /
                     HONE_WORKER_PROGRAM);
}

template <typename Work>
auto with_public_errors(const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw std::invalid_argument(error.what());
  } catch (const BrokenInvariant& error) {
    throw std::runtime_error(error.what());
  }
}

DimensionSizes sizes_of(const Options& options) {
  DimensionSizes entries = options.linked_dims;
  for (const auto& [name, sizes] : options.dims) {
    if (sizes.empty()) throw InputError("the dimension {} needs one or more sizes", name);
    for (const int64_t size : sizes) entries.push_back({{name, size}});
  }
  for (const auto& [name, sizes] : sizes_by_name(entries)) {
    if (std::ranges::min(sizes) < 0) throw InputError("the dimension {} has a negative size", name);
  }
  return entries;
}

CompileOptions internal_options(const Options& options) {
  if (options.threads < 0 || options.threads > limits::threads) {
    throw InputError("threads must be from 1 to {}, not {}", limits::threads, options.threads);
  }
  FleetRequest fleet{.tracker = options.tracker,
                     .key = options.key,
                     .token_file = options.token_file,
                     .notify = options.on_warning,
                     .stop = options.stop};
  return {.target = {.name = options.target,
                     .threads = options.threads,
                     .database = options.db,
                     .fleet = fleet},
          .sizes = sizes_of(options),
          .untuned = options.untuned,
          .accuracy = options.winograd ? Accuracy::guarded : Accuracy::reorders,
          .precision = parse_precision(options.precision),
          .max_error = options.max_error};
}

std::chrono::milliseconds checked_time(Seconds time) {
  const bool is_sensible = time.count() >= 1e-3 && time.count() < 1e9;
  if (!is_sensible) throw InputError("{} seconds is no time to work for", time.count());
  return std::chrono::round<std::chrono::milliseconds>(time);
}

rpc::Generation generation_of(const std::optional<Generate>& generate) {
  if (!generate) return {};
  const rpc::Generation generation{.prompt = generate->prompt_tokens,
                                   .new_tokens = generate->new_tokens};
  if (!generation) throw InputError("a generation needs a prompt and new tokens");
  return generation;
}

TuneResult result_of(const TuneReport& report) {
  const auto in_ms = [](std::optional<double> seconds) {
    return seconds ? std::optional(1e3 * *seconds) : std::nullopt;
  };
  TuneResult result{report.seconds, report.trials, report.failed, {}, report.interrupted};
  for (const TaskReport& task : report.tasks) {
    result.tasks.push_back({task.name, task.trials, task.calls, in_ms(task.default_seconds),
                            in_ms(task.best_seconds), task.problem});
    if (task.parameters)
      result.tasks.back().parameters = {task.parameters->begin(), task.parameters->end()};
  }
  if (report.mix) result.error = report.mix->error;
  return result;
}

Timing timing_of(const BenchResult& result) {
  const hone::Timing& timing = result.timing;
  const std::optional<GenerationResult>& generation = result.generation;
  return {result.module,
          result.sizes,
          result.threads,
          timing.median.count(),
          timing.min.count(),
          timing.low.count(),
          timing.high.count(),
          timing.runs,
          generation ? std::optional(generation->prompt_tokens_per_second) : std::nullopt,
          generation ? std::optional(generation->new_tokens_per_second) : std::nullopt,
          timing.p90.count(),
          timing.p99.count(),
          timing.max.count(),
          result.counters,
          result.pool,
          result.label,
          result.ratio ? std::optional(result.ratio->median) : std::nullopt,
          result.is_regression};
}

TuneOptions internal_options(const Search& search, const Options& options) {
  if (search.trials && *search.trials < 1) throw InputError("trials must be at least 1");
  TuneOptions internal{.compile = internal_options(options),
                       .trials = search.trials,
                       .strategy = tuner::parse_strategy(search.strategy),
                       .seed = search.seed,
                       .retune = search.retune,
                       .stop = options.stop,
                       .on_warning = options.on_warning};
  internal.generation = generation_of(search.generate);
  for (const auto& [name, file] : search.inputs)
    internal.inputs.push_back(name + "=" + file.string());
  for (const auto& sample : search.samples) {
    for (const auto& [name, file] : sample) internal.inputs.push_back(name + "=" + file.string());
  }
  if (search.time || !search.trials)
    internal.time = checked_time(search.time.value_or(default_tuning_time));
  if (search.on_progress) {
    internal.on_progress = [&](const TuneReport& report) { search.on_progress(result_of(report)); };
  }
  return internal;
}

}  // namespace

TuneResult tune(const fs::path& model, const Search& search, const Options& options) {
  return with_public_errors([&] {
    const TuneReport report = hone::tune(model, internal_options(search, options));
    if (const TaskReport* task = report.breakdown(); task && !report.interrupted) {
      throw Error("cannot tune {}: {}", task->name, task->problem);
    }
    if (report.did_nothing()) throw Error("time ran out before any trial was made");
    return result_of(report);
  });
}

CompileResult compile(const fs::path& model, const Output& output, const Options& options) {
  return with_public_errors([&] {
    const Compilation made =
        compile_to_file(model, output.file, internal_options(options), output.require_tuned);
    CompileResult result;
    for (const KernelPlan& plan : made.plans) {
      if (!made.bytes && plan.lacks_tuning())
        throw Error("{} is not tuned, so nothing was written: {}", plan.name, plan.reason);
      result.kernels.push_back({plan.name, std::string(to_string(plan.origin)), plan.reason});
    }
    return result;
  });
}

Parameters best_parameters(const fs::path& problem, const Options& options) {
  return with_public_errors([&] {
    const auto [sizes, setting, winner, reason] =
        OpenProblem(problem, internal_options(options)).only_setting();
    return Parameters{{setting.begin(), setting.end()},
                      winner ? std::optional(1e3 * winner->seconds) : std::nullopt,
                      reason};
  });
}

std::vector<Timing> bench(const std::vector<fs::path>& modules, const Bench& bench,
                          const Options& options) {
  return with_public_errors([&] {
    if (modules.empty()) throw InputError("there is no module to time");
    const rpc::Generation generation = generation_of(bench.generate);
    std::vector<Timing> timings;
    for (const BenchResult& result :
         hone::bench(modules, {.compile = internal_options(options),
                               .time_each = checked_time(bench.time_each),
                               .stop = options.stop,
                               .generation = generation,
                               .counters = bench.counters,
                               .save = bench.save,
                               .against = bench.against,
                               .max_ratio = bench.max_ratio})) {
      timings.push_back(timing_of(result));
    }
    return timings;
  });
}

std::vector<Task> tasks(const Options& options) {
  return with_public_errors([&] {
    mention_unused_tracker(internal_options(options).target.fleet);
    std::vector<Task> found;
    for (const TaskSummary& each : Database::open_read_only(options.db).tasks(generator_version)) {
      const StoredTask& task = each.task;
      found.push_back(
          {each.key, task.name, task.kernel, task.sizes, to_json(task.target), each.records});
      if (const auto& best = each.best) {
        found.back().best = Best{best->record, best->schedule, 1e3 * best->seconds, best->ratio};
      }
    }
    return found;
  });
}

int64_t push(const Options& options) {
  return with_public_errors(
      [&] { return hone::push(options.db, internal_options(options).target.fleet); });
}

int64_t pull(const Options& options) {
  return with_public_errors(
      [&] { return hone::pull(options.db, internal_options(options).target.fleet); });
}

void report(const Page& page, const Options& options) {
  with_public_errors([&] {
    write_report(page.file, {.database = options.db,
                             .fleet = internal_options(options).target.fleet,
                             .models = page.models});
  });
}

}  // namespace hone::tuning
