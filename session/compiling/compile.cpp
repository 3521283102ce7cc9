#include "session/compiling/compile.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "compiler/kernel/text.h"
#include "runtime/base/file.h"
#include "runtime/base/host_lock.h"
#include "runtime/target/json.h"
#include "runtime/target/topology.h"
#include "session/base/stop.h"
#include "session/compiling/output_file.h"
#include "session/remote/sharing.h"
#include "session/running/remote_device.h"

namespace hone {
namespace {

/// Notes in `plans` each one that could not be followed.
Bytes compile_and_amend(Model model, std::vector<KernelPlan>& plans, const LoopPass& pass,
                        const std::stop_token& stop) {
  std::unordered_map<std::string, size_t> places;
  for (const ModelKernel& kernel : model.kernels)
    places.emplace(to_text(kernel.kernel), places.size());
  const auto lookup = [&](const Kernel& canonical) {
    throw_if_stopped(stop);
    return plans.at(places.at(to_text(canonical))).variants;
  };
  const auto on_fallback = [&](size_t kernel, const std::string& crash) {
    plans[kernel].origin = ScheduleOrigin::analytic;
    plans[kernel].reason = crash + " on its schedule, so it has another, which may be slower";
    if (model.warn) model.warn(model.kernels[kernel].name + ": " + plans[kernel].reason);
  };
  const HostLock lock(HostLock::Purpose::work, stop);
  return build_module(std::move(model.program), model.target, lookup, pass, on_fallback);
}

}  // namespace

std::string_view to_string(ScheduleOrigin origin) {
  constexpr std::array<std::string_view, 2> names{"tuned", "default"};
  return names.at(static_cast<size_t>(origin));
}

Model load_model(const std::filesystem::path& path, const CompileOptions& options) {
  if (!options.untuned) learn_pool(options.target);
  Model model = load_model(path, resolve_target(options.target), options.is_given);
  model.allow_winograd = options.allow_winograd;
  model.warn = options.target.fleet.notify;
  if (!options.untuned) share_results(model, path, options.target);
  return model;
}

Bytes compile(Model model, const std::vector<KernelPlan>& plans, const LoopPass& pass,
              const std::stop_token& stop) {
  std::vector<KernelPlan> followed = plans;
  return compile_and_amend(std::move(model), followed, pass, stop);
}

Bytes compile_file(const std::filesystem::path& path, const CompileOptions& options) {
  Model model = load_model(path, options);
  const std::vector<KernelPlan> plans = plan_kernels(model, options);
  return compile(std::move(model), plans, {}, options.target.fleet.stop);
}

Compilation compile_to_file(const std::filesystem::path& model, const std::filesystem::path& file,
                            const CompileOptions& options, bool require_tuned) {
  require_place_for_module(file);
  Model loaded = load_model(model, options);
  require_dimensions(loaded.dimensions, options.sizes);
  const std::stop_token& stop = options.target.fleet.stop;
  throw_if_stopped(stop);
  Compilation made{loaded.target, plan_kernels(loaded, options)};
  const auto is_refused = [&] {
    return require_tuned && std::ranges::any_of(made.plans, &KernelPlan::lacks_tuning);
  };
  if (is_refused()) return made;
  const Bytes module = compile_and_amend(std::move(loaded), made.plans, {}, stop);
  if (is_refused()) return made;
  throw_if_stopped(stop);
  write_file(file, module.view());
  made.bytes = module.size;
  return made;
}

bool is_model_file(const std::filesystem::path& path) {
  return has_extension(path, ".onnx") || has_extension(path, ".hone");
}

void refuse_idle_options(const std::vector<std::filesystem::path>& modules,
                         const CompileOptions& options) {
  if (std::ranges::any_of(modules, is_model_file)) return;
  for (const std::filesystem::path& path : modules) {
    if (options.untuned || !options.allow_winograd) {
      throw InputError("{} is already compiled; {} needs an .onnx or .hone file", path.string(),
                       options.untuned ? "--untuned" : "--no-winograd");
    }
    if (options.target.name.empty()) return;
    const Target compiled = PortableModule::open(path, options).module.target();
    Target asked = resolve_target(options.target);
    asked.threads = compiled.threads;
    if (asked == compiled) continue;
    throw InputError(
        "{} is already compiled, for {}, and differs from --target {} in {}; leave the flag out, "
        "or give the model",
        path.string(), describe(compiled), options.target.name,
        differences(compiled, asked).front().field);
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

}  // namespace hone
