#include <fmt/format.h>

#include <memory>

#include "api/inputs.h"
#include "api/remote_device.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "runtime/executor.h"
#include "runtime/npy.h"

namespace hone::cli {
namespace {

struct Flags {
  std::filesystem::path module;
  std::vector<std::string> inputs;
  std::filesystem::path output_dir;
  CompileFlags compile;
  bool json = false;
};

int run_module(const Flags& flags) {
  const CompileOptions options = flags.compile.options();
  refuse_idle_options({flags.module}, options);
  std::optional<PortableModule> remote;
  if (!options.target.fleet.key.empty()) remote = PortableModule::open(flags.module, options);
  const Module module = remote ? remote->module : open_module(flags.module, options);
  const FunctionSignature& main = module.function("main");
  const std::vector<Tensor> inputs = require_all(main, read_inputs(main, flags.inputs));
  const std::vector<Tensor> outputs =
      remote ? remote->run(inputs, options.target)
             : Executor(threads_to_run(module, options.target)).run(module, "main", inputs);

  std::error_code error;
  create_directories(flags.output_dir, error);
  if (error) {
    throw InputError("cannot make the folder {}: {}", flags.output_dir.string(), error.message());
  }
  Json written = Json::array();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string file = flags.output_dir / fmt::format("output_{}.npy", i);
    const std::string_view dtype = to_string(outputs[i].dtype());
    write_npy(file, outputs[i]);
    written.push_back({{"name", main.outputs[i].name},
                       {"file", file},
                       {"dtype", dtype},
                       {"shape", outputs[i].shape()}});
    if (flags.json) continue;
    fmt::print("{}  {}: {}[{}]\n", file, main.outputs[i].name, dtype,
               fmt::join(outputs[i].shape(), ", "));
  }
  if (flags.json) print_json({{"outputs", written}});
  return done;
}

}  // namespace

void add_run(Command hone) {
  const Command command = hone.subcommand("run", "Run a module on tensors in files",
                                          "hone run resnet50.hmod image.npy --output-dir out");
  const auto flags = std::make_shared<Flags>();
  command.option("MODULE", "FILE", flags->module, "An .hmod, .onnx or .hone file").required();
  command.option("INPUT", "[NAME=]FILE", flags->inputs, ".npy or .pb tensors, by name or in order");
  command.option("--output-dir", "DIR", flags->output_dir, "Where to write output_0.npy and so on")
      .required();
  flags->compile.add_to(command);
  add_json_flag(command, flags->json);
  command.action([flags] { return run_module(*flags); });
}

}  // namespace hone::cli
