#include <algorithm>
#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/setting_json.h"
#include "runtime/base/error.h"
#include "runtime/target/json.h"
#include "session/compiling/compile.h"

namespace hone::cli {
namespace {

struct Flags {
  std::filesystem::path model;
  std::filesystem::path output;
  CompileFlags compile;
  bool require_tuned = false;
  bool json = false;
};

void print_plans(const std::vector<KernelPlan>& plans,
                 const std::optional<source::Setting>& parameters, bool json) {
  size_t width = 0;
  for (const KernelPlan& plan : plans) width = std::max(width, plan.name.size());
  Json kernels = Json::array();
  for (const KernelPlan& plan : plans) {
    kernels.push_back({{"name", plan.name}, {"schedule", to_string(plan.origin)}});
    if (!plan.reason.empty()) kernels.back()["reason"] = plan.reason;
    if (json) continue;
    fmt::print("{:{}}  {}{}\n", plan.name, width, to_string(plan.origin),
               plan.reason.empty() ? "" : ": " + plan.reason);
  }
  if (parameters && !json) fmt::print("{}\n", source::in_one_line(*parameters));
  Json document{{"kernels", kernels}};
  if (parameters) document["parameters"] = setting_json(*parameters);
  if (json) print_json(document);
}

int compile_model(const Flags& flags) {
  const auto [target, plans, bytes, parameters] =
      compile_to_file(flags.model, flags.output, flags.compile.options(), flags.require_tuned);
  print_plans(plans, parameters, flags.json);
  const auto untuned = std::ranges::count_if(plans, &KernelPlan::lacks_tuning);
  if (!bytes)
    throw Error("{} of {} kernels are not tuned, so nothing was written", untuned, plans.size());
  if (parameters) {
    fmt::print(stderr, "Wrote {} for {}, with the {} values\n", flags.output.string(),
               describe(target), untuned > 0 ? "first" : "tuned");
    return done;
  }
  fmt::print(stderr, "Wrote {} ({:.1f} MB) for {}; {} of {} kernels are not tuned\n",
             flags.output.string(), static_cast<double>(*bytes) / 1e6, describe(target), untuned,
             plans.size());
  return done;
}

}  // namespace

void add_compile(Command hone) {
  const Command command =
      hone.subcommand("compile", "Compile a model with its best known schedules",
                      "hone compile resnet50.onnx -o resnet50.hmod");
  const auto flags = std::make_shared<Flags>();
  command.option("MODEL", "FILE", flags->model, "An .onnx or .hone model, or a .toml problem")
      .required();
  command
      .option("-o,--output", "FILE", flags->output,
              "The .hmod file to write, an .a file for a static library, or an .h file for a "
              "problem's parameters")
      .required();
  command.flag("--require-tuned", flags->require_tuned,
               "Write nothing, and exit with 1, if a kernel is not tuned");
  flags->compile.add_to(command);
  add_json_flag(command, flags->json);
  command.action([flags] { return compile_model(*flags); });
}

}  // namespace hone::cli
