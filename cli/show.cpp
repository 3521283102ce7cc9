#include "session/compiling/show.h"

#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "cli/kernel_json.h"
#include "session/base/text.h"
#include "session/running/open_module.h"

namespace hone::cli {
namespace {

struct Flags {
  std::filesystem::path module;
  ShowRequest request;
  CompileFlags compile;
  bool json = false;
};

Json json_of(const ShownPart& part) {
  Json json{{"kernel", part.kernel}, {"note", part.note}, {"text", part.text}};
  if (!part.pass.empty()) json["pass"] = part.pass;
  if (part.kernel.empty()) return json;
  json["shapes"] = shapes_json(part.shapes);
  json["sources"] = sources_json(part.sources);
  return json;
}

/// The comments above a kernel. Code listings get no text of the model's, since they may be handed
/// to other tools.
void print_heading(const ShownPart& part, const std::string& stage, bool is_first_of_kernel) {
  fmt::print("{} {}: {}{}\n", stage == "llvm" ? ";" : "#", printable(part.kernel), part.note,
             part.pass.empty() ? "" : ", after " + part.pass);
  if (stage != "kernels" && stage != "space" && stage != "schedule") return;
  if (stage != "kernels") fmt::print("#   {}\n", to_text(part.shapes));
  if (!is_first_of_kernel) return;
  for (const std::string& line : describe_sources(part.sources).nodes) fmt::print("#   {}\n", line);
}

int show_stage(const Flags& flags) {
  const CompileOptions options = flags.compile.options();
  refuse_idle_options({flags.module}, options);
  const std::vector<ShownPart> parts = show(flags.module, flags.request, options);
  if (flags.json) {
    Json all = Json::array();
    for (const ShownPart& part : parts) all.push_back(json_of(part));
    print_json({{"stage", flags.request.stage}, {"parts", all}});
    return done;
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    const ShownPart& part = parts[i];
    if (i > 0) fmt::print("\n");
    if (!part.kernel.empty())
      print_heading(part, flags.request.stage, i == 0 || parts[i - 1].kernel != part.kernel);
    fmt::print("{}", part.text);
  }
  return done;
}

}  // namespace

void add_show(Command hone) {
  const Command command = hone.subcommand("show", "Print a stage of compiling a model",
                                          "hone show resnet50.onnx --stage schedule");
  const auto flags = std::make_shared<Flags>();
  command.option("MODULE", "FILE", flags->module, "An .hmod, .onnx, .hone or .toml file")
      .required();
  command.option("--stage", "STAGE", flags->request.stage, "What to print; by default, the graph")
      .one_of(stage_names());
  command.option("--kernel", "NAME", flags->request.kernel, "Print only this kernel");
  command.option(
      "--pass", "NAME", flags->request.pass,
      "With --stage loops: print them after this pass of lowering, or after `all` in turn");
  command.option("--schedule", "FILE", flags->request.schedule,
                 "Print the code of this schedule in place of the kernel's own");
  flags->compile.add_to(command);
  add_json_flag(command, flags->json);
  command.action([flags] { return show_stage(*flags); });
}

}  // namespace hone::cli
