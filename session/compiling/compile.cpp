#include "session/compiling/compile.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/kernel/text.h"
#include "compiler/library/static_library.h"
#include "runtime/base/file.h"
#include "runtime/base/host_lock.h"
#include "session/base/model_file.h"
#include "session/base/output_file.h"
#include "session/base/stop.h"
#include "session/instructions/check.h"
#include "session/model/instructions.h"
#include "session/planning/open_problem.h"
#include "session/planning/sync_model.h"
#include "session/planning/variants.h"
#include "session/prices/prices.h"
#include "session/problems/kinds.h"
#include "session/problems/source/includes.h"

namespace hone {
namespace {

/// Notes in `plans` each one that could not be followed.
Build compile_and_amend(Model model, std::vector<KernelPlan>& plans, const LoopPass& pass,
                        const std::stop_token& stop, const std::string& prefix = {}) {
  std::unordered_map<std::string, size_t> indices;
  for (const ModelKernel& kernel : model.kernels)
    indices.emplace(to_text(kernel.kernel), indices.size());
  const auto lookup = [&](const Kernel& canonical) {
    throw_if_stopped(stop);
    return plans.at(indices.at(to_text(canonical))).variants;
  };
  const auto on_fallback = [&](size_t kernel, const std::string& crash) {
    plans[kernel].origin = ScheduleOrigin::analytic;
    plans[kernel].reason = crash + " on its schedule, so it has another, which may be slower";
    if (model.warn) model.warn(model.kernels[kernel].name + ": " + plans[kernel].reason);
  };
  const HostLock lock(HostLock::Purpose::work, stop);
  return build_unlinked(std::move(model.program), model.target, lookup, pass, on_fallback, prefix);
}

void check_on_named_devices(Model& model, const TargetRequest& request) {
  std::optional<Fleet> fleet;
  bool has_looked = false;
  const auto devices = [&] {
    std::optional<FleetRequest> named;
    if (!std::exchange(has_looked, true)) named = devices_named_by(request);
    if (named) {
      named->target = model.target;
      fleet.emplace(*named, build_trial, request.fleet.stop);
      // The key may have passed to other devices.
      if (fleet->target().gpu != model.target.gpu || !can_run(fleet->target(), model.target))
        fleet.reset();
    }
    return fleet ? &*fleet : nullptr;
  };
  check_instructions(model, devices, request.fleet.stop);
}

std::set<std::string> instructions_of(const std::vector<KernelPlan>& plans) {
  std::set<std::string> names;
  for (const KernelPlan& plan : plans) {
    for (const SizeVariant& variant : plan.variants) names.merge(instructions_of(variant.schedule));
  }
  return names;
}

Dimensions greatest_of(const DimensionSizes& sizes) {
  Dimensions greatest;
  for (const auto& [name, values] : sizes_by_name(sizes)) greatest[name] = std::ranges::max(values);
  return greatest;
}

size_t write_module(const std::filesystem::path& file, Build build) {
  const Bytes module = link_module(std::move(build));
  write_file(file, module.view());
  return module.size;
}

size_t write_library(const std::filesystem::path& file, const StaticLibrary& library) {
  write_file(file, library.archive);
  write_file(header_of(file), library.header);
  return library.archive.size();
}

void require_place_for_parameters(const std::filesystem::path& file) {
  require_writable_folder(file);
  if (is_regular_file(file) && !source::parse_header(source::read_source(file)))
    throw InputError("{} holds more than parameters, so it is left alone; name another header",
                     file.string());
}

Compilation compile_problem(const std::filesystem::path& path, const std::filesystem::path& file,
                            const CompileOptions& options, bool require_tuned) {
  if (has_extension(file, ".a"))
    throw InputError("a problem compiles to an .h file of its parameters, or to an .hmod file");
  const bool is_header = is_header_file(file);
  is_header ? require_place_for_parameters(file) : require_place_for_module(file);
  const OpenProblem problem(path, options);
  const ChosenSetting chosen = problem.only_setting();
  const KernelPlan plan{.name = problem.tasks().problem().tuned.function,
                        .origin = chosen.winner ? ScheduleOrigin::tuned : ScheduleOrigin::analytic,
                        .reason = chosen.reason};
  Compilation made{problem.target(), {plan}, {}, chosen.setting};
  if (require_tuned && !chosen.winner) return made;
  const Bytes bytes =
      is_header ? copy_bytes(source::header_of(chosen.setting)) : problem.build(chosen);
  write_file(file, bytes.view());
  made.bytes = bytes.size;
  return made;
}

}  // namespace

Model load_model(const std::filesystem::path& path, const CompileOptions& options) {
  if (!options.untuned) learn_pool(options.target);
  const Target target = with_prices(resolve_target_apart(options.target), options.target);
  return load_model(read_program(path, options.is_given), path, target, options);
}

Model load_model(Program program, const std::filesystem::path& path, const Target& target,
                 const CompileOptions& options) {
  const Variants variants(std::move(program), target, options);
  const bool reads_database = !options.untuned || options.max_error;
  const auto ready = [&](Model model) {
    check_on_named_devices(model, options.target);
    if (reads_database) sync_model(model, path, options.target);
    return model;
  };
  Model usual = ready(variants.usual());
  if (!reads_database || usual.decision_parts.empty()) return usual;
  const auto missing = [&](const std::string& reason) {
    if (!usual.warn) return;
    usual.warn(
        fmt::format("nothing narrows, because {}; run `hone tune` with --max-error", reason));
  };
  std::optional<Model> tuned =
      variants.tuned(Database::open_read_only(options.target.database), missing);
  return tuned ? ready(std::move(*tuned)) : usual;
}

Bytes compile(Model model, const std::vector<KernelPlan>& plans, const LoopPass& pass,
              const std::stop_token& stop) {
  std::vector<KernelPlan> followed = plans;
  return link_module(compile_and_amend(std::move(model), followed, pass, stop));
}

Bytes compile_file(const std::filesystem::path& path, const CompileOptions& options) {
  if (is_problem_file(path)) {
    const OpenProblem problem(path, options);
    return problem.build(problem.only_setting());
  }
  Model model = load_model(path, options);
  const std::vector<KernelPlan> plans = plan_kernels(model, options);
  return compile(std::move(model), plans, {}, options.target.fleet.stop);
}

Compilation compile_to_file(const std::filesystem::path& model, const std::filesystem::path& file,
                            const CompileOptions& options, bool require_tuned) {
  if (is_problem_file(model)) return compile_problem(model, file, options, require_tuned);
  const bool is_library = has_extension(file, ".a");
  is_library ? require_place_for_library(file) : require_place_for_module(file);
  Model loaded = load_model(model, options);
  require_dimensions(loaded.dimensions, options.sizes);
  const Dimensions bounds = greatest_of(options.sizes);
  if (is_library) require_fit_for_library(loaded.program, loaded.target, bounds);
  const std::stop_token& stop = options.target.fleet.stop;
  throw_if_stopped(stop);
  Compilation made{loaded.target, plan_kernels(loaded, options)};
  const auto is_refused = [&] {
    return require_tuned && std::ranges::any_of(made.plans, &KernelPlan::lacks_tuning);
  };
  if (is_refused()) return made;
  warn_of_unchecked(loaded, instructions_of(made.plans));
  const std::string name = is_library ? library_name(file.stem()) : "";
  Build build = compile_and_amend(std::move(loaded), made.plans, {}, stop, name);
  if (is_refused()) return made;
  throw_if_stopped(stop);
  made.bytes = is_library ? write_library(file, link_library(std::move(build), name, bounds))
                          : write_module(file, std::move(build));
  return made;
}

}  // namespace hone
