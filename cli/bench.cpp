#include "session/timing/bench.h"

#include <algorithm>
#include <cmath>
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
  double max_ratio = INFINITY;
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
            {"high_ms", timing.high.count()},   {"runs", timing.runs}};
  if (const auto& ratio = result.ratio) {
    json["ratio"] = {{"median", ratio->median},
                     {"low", ratio->low},
                     {"high", ratio->high},
                     {"verdict", verdict_of(*ratio)}};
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

void print_results(const std::vector<BenchResult>& results) {
  const auto label = [](const BenchResult& result) {
    return result.module.string() + dims_text(result.sizes);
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
    if (const auto& ratio = result.ratio) {
      fmt::print("{:{}}  {:.3f} times the first  (95% interval {:.3f} to {:.3f}): {}\n", "", width,
                 ratio->median, ratio->low, ratio->high, verdict_of(*ratio));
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
}

int check_ratios(const std::vector<BenchResult>& results, double max_ratio) {
  int status = done;
  for (const BenchResult& result : results) {
    if (std::isfinite(max_ratio) && !result.ratio && result.module != results[0].module) {
      throw InputError("--max-ratio: {}{} has no match at the same sizes in the first module",
                       result.module.string(), dims_text(result.sizes));
    }
    if (!result.ratio || result.ratio->low <= max_ratio) continue;
    fmt::print(stderr, "hone: {}{} takes at least {:.3f} times as long as the first module\n",
               result.module.string(), dims_text(result.sizes), result.ratio->low);
    status = failed;
  }
  return status;
}

int bench_modules(const Flags& flags) {
  if (!(flags.max_ratio > 0)) throw InputError("--max-ratio must be above 0");
  if (std::isfinite(flags.max_ratio) && flags.modules.size() < 2)
    throw InputError("--max-ratio needs two modules to compare");
  const rpc::Generation generation = parse_generation(flags.generate);
  CompileOptions compile = flags.compile.options();
  compile.is_given = inputs_named_by(flags.inputs);
  const std::vector<BenchResult> results =
      bench({flags.modules.begin(), flags.modules.end()},
            {compile, flags.inputs, parse_duration(flags.time), flags.profile, {}, generation});
  if (!flags.json) {
    print_results(results);
    return check_ratios(results, flags.max_ratio);
  }
  Json all = Json::array();
  for (const BenchResult& result : results) all.push_back(result_json(result));
  print_json({{"results", all}});
  return check_ratios(results, flags.max_ratio);
}

}  // namespace

void add_bench(Command hone) {
  const Command command = hone.subcommand("bench", "Time modules, in alternation",
                                          "hone bench resnet50.hmod --profile");
  const auto flags = std::make_shared<Flags>();
  command.option("MODULE", "FILE", flags->modules, ".hmod, .onnx or .hone files").required();
  command.option("--input", "NAME=FILE", flags->inputs, "A tensor to use in place of a random one");
  command.option("--generate", "PROMPT,NEW", flags->generate,
                 "Time a decoder on a prompt of so many tokens, and so many new ones");
  command.option("--time", "TIME", flags->time, "How long to time each module; by default, 2s");
  command.option("--max-ratio", "R", flags->max_ratio,
                 "Exit 1 if a module surely takes more than R times as long as the first");
  command.flag("--profile", flags->profile, "Also time each kernel, against the measured roofline");
  flags->compile.add_to(command);
  add_json_flag(command, flags->json);
  command.action([flags] { return bench_modules(*flags); });
}

}  // namespace hone::cli
