#include <fmt/format.h>

#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "runtime/base/npy.h"
#include "runtime/state/generator.h"
#include "runtime/vm/executor.h"
#include "session/base/model_file.h"
#include "session/running/debug_calls.h"
#include "session/running/inputs.h"
#include "session/running/open_module.h"

namespace hone::cli {
namespace {

struct Flags {
  std::filesystem::path module;
  std::vector<std::string> inputs;
  std::filesystem::path output_dir;
  int64_t generate = 0;
  CompileFlags compile;
  bool json = false;
};

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  create_directories(folder, error);
  if (error) throw InputError("cannot make the folder {}: {}", folder.string(), error.message());
}

/// Writes a value, and lists it in `listed` and, for people, on standard output.
void write(const Flags& flags, Json& listed, const std::string& name, const Tensor& value,
           const std::string& file) {
  write_npy(file, value);
  const std::string_view dtype = to_string(value.dtype());
  listed.push_back({{"name", name}, {"file", file}, {"dtype", dtype}, {"shape", value.shape()}});
  if (!flags.json)
    fmt::print("{}  {}: {}[{}]\n", file, name, dtype, fmt::join(value.shape(), ", "));
}

int generate_tokens(const Flags& flags, const CompileOptions& options) {
  const PortableModule decoder = PortableModule::open(flags.module, options);
  const FunctionSignature& main = decoder.module.function("main");
  require_generator(main);
  require_dimensions(main.dimensions, options.sizes);
  const FunctionSignature only_tokens{
      main.name, {main.inputs[state::find_named(main.inputs, state::token_input).value()]}};
  const Tensor prompt = require_all(only_tokens, read_inputs(only_tokens, flags.inputs)).at(0);
  const Tensor tokens = decoder.generate(prompt, flags.generate, options.target);
  make_folder(flags.output_dir);
  Json written = Json::array();
  write(flags, written, "tokens", tokens, flags.output_dir / "output_0.npy");
  if (flags.json) print_json({{"outputs", written}, {"debug", Json::array()}});
  return done;
}

int run_module(const Flags& flags) {
  CompileOptions options = flags.compile.options();
  options.is_given = inputs_named_by(flags.inputs);
  refuse_idle_options({flags.module}, options);
  if (flags.generate > 0) return generate_tokens(flags, options);
  std::optional<PortableModule> remote;
  if (!options.target.fleet.key.empty()) remote = PortableModule::open(flags.module, options);
  const Module module = remote ? remote->module : open_module(flags.module, options);
  const FunctionSignature& main = module.function("main");
  if (!is_problem_file(flags.module)) require_dimensions(main.dimensions, options.sizes);
  const std::vector<Tensor> inputs = require_all(main, read_inputs(main, flags.inputs));
  Json debugged = Json::array();
  const auto run_here = [&] {
    Executor executor(threads_to_run(module, options.target));
    listen_to_debug_calls(executor, module, [&](const std::string& name, const Tensor& value) {
      const std::string file = flags.output_dir / fmt::format("debug_{}.npy", debugged.size());
      make_folder(flags.output_dir);
      write(flags, debugged, name, value, file);
    });
    return executor.run(module, "main", inputs);
  };
  const std::vector<Tensor> outputs = remote ? remote->run(inputs, options.target) : run_here();

  make_folder(flags.output_dir);
  Json written = Json::array();
  for (size_t i = 0; i < outputs.size(); ++i) {
    write(flags, written, main.outputs[i].name, outputs[i],
          flags.output_dir / fmt::format("output_{}.npy", i));
  }
  if (flags.json) print_json({{"outputs", written}, {"debug", debugged}});
  return done;
}

}  // namespace

void add_run(Command hone) {
  const Command command = hone.subcommand("run", "Run a module on tensors in files",
                                          "hone run resnet50.hmod image.npy --output-dir out");
  const auto flags = std::make_shared<Flags>();
  command.option("MODULE", "FILE", flags->module, "An .hmod, .onnx, .hone or .toml file")
      .required();
  command.option("INPUT", "[NAME=]FILE", flags->inputs,
                 ".npy, .npz or .pb files, by name or in order");
  command.option("--output-dir", "DIR", flags->output_dir, "Where to write output_0.npy and so on")
      .required();
  command
      .option("--generate", "N", flags->generate,
              "Follow a decoder's prompt with so many tokens, each the likeliest")
      .between(1, INT32_MAX / 2);
  flags->compile.add_to(command);
  add_json_flag(command, flags->json);
  command.action([flags] { return run_module(*flags); });
}

}  // namespace hone::cli
