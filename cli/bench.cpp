#include "session/timing/bench.h"

#include <algorithm>
#include <map>
#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "cli/kernel_json.h"
#include "cli/roofline.h"
#include "cli/terminal/fit.h"
#include "runtime/base/error.h"
#include "session/base/text.h"
#include "session/running/inputs.h"

namespace hone::cli {
namespace {

struct Flags {
  std::vector<std::string> modules;
  std::vector<std::string> inputs;
  std::string time = "2s";
  std::string generate;
  CompileFlags compile;
  std::optional<double> max_ratio;
  std::string save;
  std::string against;
  bool counters = false;
  bool profile = false;
  bool json = false;
};

struct Rates {
  Rates(const KernelProfile& kernel, const ModelProfile& profile) {
    Milliseconds total{};
    for (const KernelProfile& each : profile.kernels) total += each.time;
    share = kernel.time / total;
    gflops = kernel.flops / kernel.time.count() / 1e6;
    gbytes_per_second = static_cast<double>(kernel.bytes) / kernel.time.count() / 1e6;
    of_roofline = kernel.bound / kernel.time;
    limit = kernel.bound_by_memory ? "memory" : "arithmetic";
  }

  double share;
  double gflops;
  double gbytes_per_second;
  double of_roofline;
  std::string_view limit;
};

std::string_view verdict_of(const Ratio& ratio) {
  if (ratio.is_slower()) return "slower";
  return ratio.is_faster() ? "faster" : "same";
}

Json kernels_json(const ModelProfile& profile) {
  Json kernels = Json::array();
  for (const KernelProfile& kernel : profile.kernels) {
    const Rates rates(kernel, profile);
    Json shapes = Json::array();
    for (const KernelShapes& each : kernel.shapes) shapes.push_back(shapes_json(each));
    kernels.push_back({{"name", kernel.name},
                       {"calls", kernel.calls},
                       {"ms", kernel.time.count()},
                       {"share", rates.share},
                       {"flops", kernel.flops},
                       {"bytes", kernel.bytes},
                       {"gflops", rates.gflops},
                       {"gbytes_per_second", rates.gbytes_per_second},
                       {"of_roofline", rates.of_roofline},
                       {"limit", rates.limit},
                       {"shapes", shapes},
                       {"sources", sources_json(kernel.sources)}});
  }
  return kernels;
}

Json result_json(const BenchResult& result) {
  const Timing& timing = result.timing;
  Json json{{"module", result.module.string()}, {"dims", result.sizes},
            {"threads", result.threads},        {"median_ms", timing.median.count()},
            {"min_ms", timing.min.count()},     {"low_ms", timing.low.count()},
            {"high_ms", timing.high.count()},   {"runs", timing.runs},
            {"p90_ms", timing.p90.count()},     {"p99_ms", timing.p99.count()},
            {"max_ms", timing.max.count()}};
  if (!result.pool.empty()) json["key"] = result.pool;
  if (!result.label.empty()) json["label"] = result.label;
  if (!result.counters.empty()) json["counters"] = result.counters;
  if (const auto& ratio = result.ratio) {
    json["ratio"] = {{"median", ratio->median},
                     {"low", ratio->low},
                     {"high", ratio->high},
                     {"verdict", verdict_of(*ratio)},
                     {"regression", result.is_regression}};
  }
  if (const auto& generation = result.generation) {
    json["prompt_tokens_per_second"] = generation->prompt_tokens_per_second;
    json["new_tokens_per_second"] = generation->new_tokens_per_second;
    if (generation->prompt_profile)
      json["prompt_kernels"] = kernels_json(*generation->prompt_profile);
  }
  if (!result.profile) return json;
  json["roofline"] = roofline_json(result.profile->roofline);
  json["kernels"] = kernels_json(*result.profile);
  return json;
}

/// Which layers a kernel is, and its shapes.
void print_details(const KernelProfile& kernel) {
  std::vector<std::string> details;
  if (const SourceText sources = describe_sources(kernel.sources); !sources.summary.empty())
    details.push_back(sources.summary);
  if (!kernel.shapes.empty()) details.push_back(to_text(kernel.shapes[0]));
  if (kernel.shapes.size() > 1)
    details.back() += fmt::format(", the first of {} sizes", kernel.shapes.size());
  constexpr size_t indent = 11;
  const size_t columns = terminal_size(stdout).value_or(TerminalSize::unlimited()).columns;
  for (const std::string& detail : details) {
    for (const std::string& line : wrapped(detail, std::max(columns, 3 * indent) - indent))
      fmt::print("{:{}}{}\n", "", indent, line);
  }
}

void print_profile(const ModelProfile& profile) {
  fmt::print("\n{:>9} {:>6} {:>5} {:>8} {:>7} {:>8}  {:10}  {}\n", "ms", "share", "calls",
             "GFLOP/s", "GB/s", "roofline", "limit", "kernel");
  for (const KernelProfile& kernel : profile.kernels) {
    const Rates rates(kernel, profile);
    fmt::print("{:9.4f} {:5.1f}% {:5} {:8.1f} {:7.1f} {:7.0f}%  {:10}  {}\n", kernel.time.count(),
               100 * rates.share, kernel.calls, rates.gflops, rates.gbytes_per_second,
               100 * rates.of_roofline, rates.limit, printable(kernel.name));
    print_details(kernel);
  }
  fmt::print("The roofline: {}\n\n", roofline_text(profile.roofline));
}

std::string name_of(const BenchResult& result) {
  return printable((result.label.empty() ? "" : result.label + ": ") + result.module.string()) +
         dims_text(result.sizes);
}

/// A row for each module, and a column for each pool.
void print_side_by_side(const std::vector<BenchResult>& results) {
  std::vector<std::string> rows{"median ms"};
  std::vector<std::string> pools;
  std::map<std::pair<std::string, std::string>, std::string> cells;
  for (const BenchResult& result : results) {
    if (std::ranges::count(rows, name_of(result)) == 0) rows.push_back(name_of(result));
    if (std::ranges::count(pools, result.pool) == 0) pools.push_back(result.pool);
    cells[{rows[0], result.pool}] = printable(result.pool);
    cells[{name_of(result), result.pool}] = fmt::format("{:#.4g}", result.timing.median.count());
  }
  const size_t width = std::ranges::max(rows, {}, &std::string::size).size();
  for (const std::string& row : rows) {
    fmt::print("\n{:{}}", row, width);
    for (const std::string& pool : pools)
      fmt::print("  {:>{}}", cells[{row, pool}], std::max<size_t>(pool.size(), 9));
  }
  fmt::print("\n");
}

void print_results(const std::vector<BenchResult>& results, const Flags& flags) {
  const bool has_pools = results.front().pool != results.back().pool;
  const auto label = [&](const BenchResult& result) {
    return name_of(result) + (has_pools ? " on " + printable(result.pool) : "");
  };
  size_t width = 0;
  for (const BenchResult& result : results) width = std::max(width, label(result).size());
  for (const BenchResult& result : results) {
    const Timing& timing = result.timing;
    fmt::print(
        "{:{}}  {:#.4g} ms  (95% interval {:#.4g} to {:#.4g}, min {:#.4g}; {} runs, {} {})\n",
        label(result), width, timing.median.count(), timing.low.count(), timing.high.count(),
        timing.min.count(), timing.runs, result.threads,
        result.threads == 1 ? "thread" : "threads");
    fmt::print("{:{}}  90% within {:#.4g} ms, 99% within {:#.4g}, max {:#.4g}\n", "", width,
               timing.p90.count(), timing.p99.count(), timing.max.count());
    for (const auto& [name, value] : result.counters)
      fmt::print("{:{}}  {:.4g} {} a call\n", "", width, value, printable(name));
    if (const auto& ratio = result.ratio) {
      fmt::print("{:{}}  {:.3f} times {}  (95% interval {:.3f} to {:.3f}): {}\n", "", width,
                 ratio->median, flags.against.empty() ? "the first" : printable(flags.against),
                 ratio->low, ratio->high, verdict_of(*ratio));
    }
    if (const auto& generation = result.generation) {
      fmt::print("{:{}}  {:.1f} prompt tokens a second\n", "", width,
                 generation->prompt_tokens_per_second);
      if (generation->prompt_profile) print_profile(*generation->prompt_profile);
      fmt::print("{:{}}  {:.1f} new tokens a second\n", "", width,
                 generation->new_tokens_per_second);
    }
    if (result.profile) print_profile(*result.profile);
  }
  if (has_pools) print_side_by_side(results);
}

int check_ratios(const std::vector<BenchResult>& results, const Flags& flags) {
  int status = done;
  for (const BenchResult& result : results) {
    if (flags.max_ratio && flags.against.empty() && !result.ratio &&
        result.module != results[0].module)
      throw InputError("--max-ratio: {} has no match at the same sizes in the first module",
                       name_of(result));
    if (!result.is_regression) continue;
    fmt::print(stderr, "hone: {} takes at least {:.3f} times as long as {}{}\n", name_of(result),
               result.ratio.value().low,
               flags.against.empty() ? "the first module" : printable(flags.against),
               flags.save.empty() ? "" : ", so it was not saved");
    status = failed;
  }
  return status;
}

int bench_modules(const Flags& flags) {
  const rpc::Generation generation = parse_generation(flags.generate);
  CompileOptions compile = flags.compile.options();
  compile.is_given = inputs_named_by(flags.inputs);
  const std::vector<BenchResult> results =
      bench({flags.modules.begin(), flags.modules.end()}, {compile,
                                                           flags.inputs,
                                                           parse_duration(flags.time),
                                                           flags.profile,
                                                           {},
                                                           generation,
                                                           flags.counters,
                                                           flags.save,
                                                           flags.against,
                                                           flags.max_ratio});
  if (flags.counters && !results[0].counters.contains("cycles"))
    fmt::print(stderr, "hone: the device shows no hardware counters; see docs/benchmarking.md\n");
  if (!flags.json) {
    print_results(results, flags);
    return check_ratios(results, flags);
  }
  Json all = Json::array();
  for (const BenchResult& result : results) all.push_back(result_json(result));
  print_json({{"results", all}});
  return check_ratios(results, flags);
}

}  // namespace

void add_bench(Command hone) {
  const Command command = hone.subcommand("bench", "Time modules, in alternation",
                                          "hone bench resnet50.hmod --profile");
  const auto flags = std::make_shared<Flags>();
  command.option("MODULE", "FILE", flags->modules, ".hmod, .onnx, .hone or .toml files").required();
  command.option("--input", "NAME=FILE", flags->inputs, "A tensor to use in place of a random one");
  command.option("--generate", "PROMPT,NEW", flags->generate,
                 "Time a decoder on a prompt of so many tokens, and so many new ones");
  command.option("--time", "TIME", flags->time, "How long to time each module; by default, 2s");
  command.option(
      "--max-ratio", "R", flags->max_ratio,
      "Exit 1 if a module surely takes more than R times as long as the first, or the kept build");
  command.option("--save", "LABEL", flags->save, "Keep this build in the database, and its timing");
  command.option("--against", "LABEL", flags->against,
                 "Time a kept build in alternation with this one, and exit 1 if this is slower");
  command.flag("--counters", flags->counters,
               "Also read the CPU's event counters and energy meters");
  command.flag("--profile", flags->profile, "Also time each kernel, against the measured roofline");
  flags->compile.add_to(command);
  command.join("--key");
  add_json_flag(command, flags->json);
  command.action([flags] { return bench_modules(*flags); });
}

}  // namespace hone::cli
