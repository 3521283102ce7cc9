#include "session/running/verify.h"

#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"

namespace hone::cli {
namespace {

struct Flags {
  std::filesystem::path model;
  std::vector<std::string> inputs;
  CompileFlags compile;
  bool json = false;
};

int verify_outputs(const Flags& flags) {
  bool all_pass = true;
  Json outputs = Json::array();
  for (const OutputCheck& check :
       verify_model(flags.model, flags.inputs, flags.compile.options())) {
    const bool passes = check.problem.empty();
    all_pass = all_pass && passes;
    outputs.push_back(
        {{"name", check.name},
         {"dims", check.sizes},
         {"ok", passes},
         {"relative_error", check.relative_error ? Json(*check.relative_error) : Json()}});
    if (!passes) outputs.back()["problem"] = check.problem;
    if (flags.json) continue;
    fmt::print(
        "{}{}: {}{}\n", check.name, dims_text(check.sizes),
        check.relative_error ? fmt::format("relative error {:.1e}, ", *check.relative_error) : "",
        passes ? "ok" : "FAILED: " + check.problem);
  }
  if (flags.json) print_json({{"ok", all_pass}, {"outputs", outputs}});
  return all_pass ? done : failed;
}

}  // namespace

void add_verify(Command hone) {
  const Command command =
      hone.subcommand("verify", "Compare the compiled model with its plain schedules",
                      "hone verify resnet50.onnx image.npy");
  const auto flags = std::make_shared<Flags>();
  command.option("MODEL", "FILE", flags->model, "An .onnx or .hone model, or a .toml problem")
      .required();
  command.option("INPUT", "[NAME=]FILE", flags->inputs, "Tensors to use in place of random ones");
  flags->compile.add_to(command);
  add_json_flag(command, flags->json);
  command.action([flags] { return verify_outputs(*flags); });
}

}  // namespace hone::cli
