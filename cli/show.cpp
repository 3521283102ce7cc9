#include "session/compiling/show.h"

#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "session/running/open_module.h"

namespace hone::cli {
namespace {

struct Flags {
  std::filesystem::path module;
  ShowRequest request;
  CompileFlags compile;
  bool json = false;
};

int show_stage(const Flags& flags) {
  const CompileOptions options = flags.compile.options();
  refuse_idle_options({flags.module}, options);
  const std::vector<ShownPart> parts = show(flags.module, flags.request, options);
  Json all = Json::array();
  for (const ShownPart& part : parts) {
    all.push_back({{"kernel", part.kernel}, {"note", part.note}, {"text", part.text}});
    if (!part.pass.empty()) all.back()["pass"] = part.pass;
    if (flags.json) continue;
    if (all.size() > 1) fmt::print("\n");
    if (!part.kernel.empty()) {
      fmt::print("{} {}: {}{}\n", flags.request.stage == "llvm" ? ";" : "#", part.kernel, part.note,
                 part.pass.empty() ? "" : ", after " + part.pass);
    }
    fmt::print("{}", part.text);
  }
  if (flags.json) print_json({{"stage", flags.request.stage}, {"parts", all}});
  return done;
}

}  // namespace

void add_show(Command hone) {
  const Command command = hone.subcommand("show", "Print a stage of compiling a model",
                                          "hone show resnet50.onnx --stage schedule");
  const auto flags = std::make_shared<Flags>();
  command.option("MODULE", "FILE", flags->module, "An .hmod, .onnx or .hone file").required();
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
