#include "session/running/open_module.h"

#include <algorithm>

#include "runners/module_calls.h"
#include "runtime/base/file.h"
#include "runtime/base/host_lock.h"
#include "runtime/target/json.h"
#include "runtime/target/topology.h"
#include "runtime/vm/executor.h"
#include "session/base/model_file.h"
#include "session/compiling/compile.h"
#include "session/remote/call_modules.h"

namespace hone {

void refuse_idle_options(const std::vector<std::filesystem::path>& modules,
                         const CompileOptions& options) {
  if (std::ranges::any_of(modules, is_model_file)) return;
  for (const std::filesystem::path& path : modules) {
    const char* flag = options.untuned                               ? "--untuned"
                       : options.accuracy == Accuracy::reorders      ? "--no-winograd"
                       : options.precision != AllowedPrecision::full ? "--precision"
                       : options.max_error                           ? "--max-error"
                                                                     : nullptr;
    if (flag != nullptr) {
      throw InputError("{} is already compiled; {} needs an .onnx, .hone or .toml file",
                       path.string(), flag);
    }
    if (options.target.name.empty()) return;
    const Target compiled = PortableModule::open(path, options).module.target();
    Target asked = resolve_target(options.target);
    asked.threads = compiled.threads;
    const std::vector<std::string> fields = differing_fields(compiled, asked);
    if (fields.empty()) continue;
    throw InputError(
        "{} is already compiled, for {}, and differs from --target {} in {}; leave the flag out, "
        "or give the model",
        path.string(), describe(compiled), options.target.name, fields.front());
  }
}

Module open_module(const std::filesystem::path& path, const CompileOptions& options) {
  return is_model_file(path) ? Module::from_bytes(compile_file(path, options)) : Module::load(path);
}

int threads_to_run(const Module& module, const TargetRequest& request) {
  if (request.threads > 0) return request.threads;
  if (request.fleet.key.empty()) return std::min(module.target().threads, usable_cores());
  const Target device = resolve_target({.database = request.database, .fleet = request.fleet});
  return std::min(module.target().threads, device.threads);
}

PortableModule PortableModule::open(const std::filesystem::path& path,
                                    const CompileOptions& options) {
  if (is_model_file(path)) return PortableModule(compile_file(path, options));
  const Bytes bytes = map_file(path);
  try {
    return PortableModule(bytes);
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

std::vector<Tensor> PortableModule::run(const std::vector<Tensor>& inputs,
                                        const TargetRequest& request) const {
  const int threads = threads_to_run(module, request);
  if (!request.fleet.key.empty())
    return call_remotely({.calls = {rpc::ModuleCall{file, threads, inputs}}}, request.fleet)
        .front()
        .outputs;
  const HostLock lock(HostLock::Purpose::work);
  return Executor(threads).run(Module::from_bytes(file.bytes), "main", inputs);
}

Tensor PortableModule::generate(const Tensor& prompt, int64_t count,
                                const TargetRequest& request) const {
  const rpc::ModuleCall call{
      file, threads_to_run(module, request), {prompt}, {.new_tokens = count}};
  const rpc::ModuleJob job{.calls = {call}};
  const auto results =
      request.fleet.key.empty() ? carry_out(job) : call_remotely(job, request.fleet);
  return results.at(0).outputs.at(0);
}

}  // namespace hone
