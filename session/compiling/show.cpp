#include "session/compiling/show.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "compiler/graph/text.h"
#include "compiler/kernel/text.h"
#include "compiler/loops/loop_ir.h"
#include "compiler/module/fallback.h"
#include "runtime/base/file.h"
#include "runtime/vm/module_file.h"
#include "session/base/model_file.h"
#include "session/model/likely_sizes.h"
#include "session/planning/open_problem.h"

namespace hone {
namespace {

/// A kernel under one of its schedules.
struct Subject {
  std::string name;
  std::string note;
  Kernel kernel;
  Schedule schedule;
  SpaceOptions space;
  Dimensions sizes;  ///< That the schedule is for.
  std::vector<SourceNodes> sources;

  ShownPart part(std::string text = {}, std::string pass = {}) const {
    return {name,
            note,
            std::move(text),
            std::move(pass),
            shapes_of(kernel, {sizes.begin(), sizes.end()}),
            sources};
  }
};

std::string sizes_note(const Dimensions& sizes) {
  std::string note;
  for (const auto& [name, size] : sizes) note += fmt::format(", for {} = {}", name, size);
  return note;
}

std::vector<Subject> subjects_of(const Model& model, const std::vector<KernelPlan>& plans,
                                 bool only_wanted) {
  std::vector<Subject> subjects;
  for (size_t i = 0; i < plans.size(); ++i) {
    const ModelKernel& kernel = model.kernels[i];
    const KernelPlan& plan = plans[i];
    const size_t count = only_wanted && plan.wanted > 0 ? plan.wanted : plan.variants.size();
    for (size_t number = 0; number < count; ++number) {
      const SizeVariant& variant = plan.variants[number];
      const ScheduleOrigin origin = number < plan.wanted ? plan.origin : ScheduleOrigin::analytic;
      subjects.push_back({kernel.name, std::string(to_string(origin)) + sizes_note(variant.sizes),
                          kernel.kernel, variant.schedule,
                          space_options(model, kernel, variant.sizes), variant.sizes,
                          kernel.sources});
    }
  }
  return subjects;
}

std::vector<Subject> subjects_of(const vm::Executable& executable) {
  std::vector<Subject> subjects;
  std::map<std::string, std::vector<SourceNodes>> sources;
  for (const vm::KernelCode& code : executable.kernels) {
    const Kernel kernel = parse_kernel(code.source);
    const std::vector<std::string> names = sizes_of(kernel);
    Dimensions sizes;
    for (size_t i = 0; i < code.tuned_sizes.size(); ++i) sizes[names[i]] = code.tuned_sizes[i];
    subjects.push_back({code.name,
                        "as compiled" + sizes_note(sizes),
                        kernel,
                        parse_schedule(code.schedule),
                        {.sizes = with_middling_sizes(kernel, {sizes.begin(), sizes.end()})},
                        sizes,
                        sources.try_emplace(code.name, code.source_nodes).first->second});
  }
  return subjects;
}

std::string describe(const Space& space) {
  std::string text = fmt::format("{:.0f} schedules\n", space.size());
  for (const Family& family : space.families()) {
    text += fmt::format("family {}, of {:.0f}\n", family.name, family.size());
    for (const Choice& choice : family.choices)
      text += fmt::format("  {}: {}\n", choice.name, fmt::join(choice.options, " | "));
  }
  return text;
}

std::string stage_text(Subject subject, const std::string& stage, const Target& target) {
  static const std::map<std::string, Listing> listings{
      {"loops", Listing::loops}, {"llvm", Listing::llvm}, {"asm", Listing::assembly}};
  if (stage == "schedule") return to_text(subject.schedule);
  if (stage == "space") return describe(Space(subject.kernel, target, subject.space));
  subject.kernel.name = subject.name;
  if (stage == "kernels") return to_text(subject.kernel);
  if (!listings.contains(stage)) {
    throw InputError("unknown stage {}; choose from {}", stage, fmt::join(stage_names(), ", "));
  }
  return list_kernel(subject.kernel, subject.schedule, target, subject.name, listings.at(stage));
}

/// Like compiling, it falls back to another schedule if LLVM crashes.
ShownPart show_kernel(Subject subject, const std::string& stage, const Target& target) {
  ShownPart part = subject.part();
  const Schedule wanted = subject.schedule;
  const std::optional<std::string> crash = with_fallback(
      subject.kernel, target, wanted, subject.space.sizes, [&](const Schedule& schedule) {
        subject.schedule = schedule;
        part.text = stage_text(subject, stage, target);
      });
  if (crash) part.note = *crash + " on its schedule, so this is another";
  return part;
}

std::vector<ShownPart> show_passes(Subject subject, const std::string& wanted,
                                   const Target& target) {
  std::vector<ShownPart> parts;
  std::vector<std::string> names;
  const auto observe = [&](std::string_view pass, const LoopKernel& loops) {
    names.emplace_back(pass);
    if (wanted == "all" || wanted == pass)
      parts.push_back(subject.part(to_text(loops), names.back()));
  };
  subject.kernel.name = subject.name;
  generator_for(subject.schedule, target)
      .observe_lowering(subject.kernel, subject.schedule, target, observe);
  if (parts.empty() && !names.empty()) {
    throw InputError("this target has no pass {}; choose from {}, or all", wanted,
                     fmt::join(names, ", "));
  }
  return parts;
}

std::vector<ShownPart> show_kernels(const std::vector<Subject>& subjects,
                                    const ShowRequest& request, const Target& target) {
  const auto& [stage, wanted, pass, schedule] = request;
  std::vector<ShownPart> parts;
  std::set<std::string> names;
  for (Subject subject : subjects) {
    const bool is_first_variant = names.insert(subject.name).second;
    if (!wanted.empty() && subject.name != wanted) continue;
    if ((stage == "kernels" || !schedule.empty()) && !is_first_variant) continue;
    if (stage == "kernels") subject.sizes.clear();
    if (!schedule.empty()) {
      if (wanted.empty() && subject.name != subjects.back().name)
        throw InputError("say which kernel {} is for, with --kernel", schedule.string());
      subject.schedule = parse_schedule(read_file(schedule, limits::small_file_bytes));
      subject.note = "as given";
    }
    if (pass.empty()) {
      parts.push_back(show_kernel(subject, stage, target));
    } else {
      std::ranges::move(show_passes(subject, pass, target), std::back_inserter(parts));
    }
  }
  if (!wanted.empty() && parts.empty()) {
    throw InputError("there is no kernel {}; choose from {}", wanted, fmt::join(names, ", "));
  }
  return parts;
}

std::vector<ShownPart> show_problem(const OpenProblem& problem, const std::string& stage) {
  std::string text;
  if (stage == "graph" || stage == "space") {
    const source::ProblemFile& file = problem.tasks().problem();
    for (const auto& [name, values] : file.parameters)
      text += fmt::format("{}: {}\n", name, fmt::join(values, ", "));
    for (const Expr& constraint : file.constraints)
      text += fmt::format("where {}\n", to_text(constraint));
  } else if (stage == "schedule") {
    for (const auto& [sizes, setting, winner, reason] : problem.settings())
      text += fmt::format("# {}{}{}\n{}", to_text(sizes), sizes.empty() ? "" : ": ",
                          winner ? "tuned" : "default: " + reason, source::to_text(setting));
  } else if (stage == "bytecode") {
    text = vm::disassemble(vm::read_module(problem.build(problem.only_setting())));
  } else {
    throw InputError("a problem has the stages space, schedule and bytecode");
  }
  return {{.text = text}};
}

}  // namespace

const std::vector<std::string>& stage_names() {
  static const std::vector<std::string> names{"graph", "kernels", "space", "schedule",
                                              "loops", "llvm",    "asm",   "bytecode"};
  return names;
}

std::vector<ShownPart> show(const std::filesystem::path& path, const ShowRequest& request,
                            const CompileOptions& options) {
  const std::string& stage = request.stage;
  if (!request.pass.empty() && stage != "loops")
    throw InputError("--pass names a pass over the loops; add --stage loops");
  if ((!request.kernel.empty() || !request.schedule.empty()) &&
      (stage == "graph" || stage == "bytecode"))
    throw InputError("the stage {} shows the whole program; for one kernel, add --stage kernels",
                     stage);
  if (is_problem_file(path)) return show_problem(OpenProblem(path, options), stage);
  if (!is_model_file(path)) {
    const vm::Executable executable = vm::read_module(map_file(path), path);
    if (stage == "graph" || stage == "bytecode") return {{.text = vm::disassemble(executable)}};
    if (std::ranges::any_of(executable.kernels,
                            [](const auto& each) { return each.source.empty(); }))
      throw InputError("{} holds a user's own code, so it has only the stage bytecode",
                       path.string());
    return show_kernels(subjects_of(executable), request, executable.target);
  }
  Model model = load_model(path, options);
  require_dimensions(model.dimensions, options.sizes);
  if (stage == "graph") return {{.text = to_text(model.program, Constants::abbreviated)}};
  const std::vector<KernelPlan> plans = plan_kernels(model, options);
  if (stage != "bytecode")
    return show_kernels(subjects_of(model, plans, !options.sizes.empty()), request, model.target);
  return {{.text = vm::disassemble(vm::read_module(compile(std::move(model), plans)))}};
}

}  // namespace hone
