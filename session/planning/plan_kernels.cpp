#include "session/planning/plan_kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/plain.h"
#include "compiler/backends/split_stages.h"
#include "compiler/module/parallel.h"
#include "database/database.h"
#include "runtime/base/host_lock.h"
#include "session/base/stop.h"
#include "session/model/instructions.h"
#include "session/model/likely_sizes.h"
#include "session/model/stored_task.h"
#include "session/planning/broken_default.h"
#include "session/planning/other_targets.h"
#include "session/planning/size_variants.h"
#include "session/planning/verdict.h"

namespace hone {
namespace {

/// How many winners of a task to look through for one that packs its constants as others do.
constexpr size_t most_schedules = 16;

/// Plans one kernel: first with the database, then with work that can run beside other kernels'.
class PlanBuilder {
 public:
  /// `asked` has each combination of the sizes that `--dim` gives.
  PlanBuilder(const Model& model, const ModelKernel& kernel, const std::vector<Dimensions>& asked)
      : model_(model),
        kernel_(kernel),
        plan_{kernel.name, kernel.tunable && !kernel.has_only(CallRole::copies_cache)} {
    plan_.reason = "--untuned was given";
    const std::vector<std::string> names = sizes_of(kernel.kernel);
    for (const std::vector<std::string>& call : kernel.calls) {
      for (const Dimensions& dimensions : asked) {
        Dimensions own;
        Dimensions as_given;
        for (size_t i = 0; i < names.size(); ++i) {
          if (dimensions.contains(call[i]))
            own[names[i]] = as_given[call[i]] = dimensions.at(call[i]);
        }
        asked_.emplace(own, as_given);
      }
    }
  }

  /// `file` is the database's.
  void consult(const Database& database, const Verdict& verdict,
               const std::filesystem::path& file) {
    const SpaceOptions options = space_options(model_, kernel_, {});
    accuracy_ = options.accuracy;
    std::vector<TaskSummary> tasks = database.tasks_of_kernel(kernel_.text, generator_version);
    const std::string conditions = conditions_of(model_, kernel_);
    std::ranges::stable_partition(
        tasks, [&](const TaskSummary& task) { return task.task.conditions == conditions; });
    std::vector<TaskSummary> elsewhere;
    bool was_tried = false;
    std::optional<std::string_view> held_back;
    for (const TaskSummary& task : tasks) {
      if (!counts_for(task.task, model_.target)) {
        if (task.best) elsewhere.push_back(task);
      } else if (const auto reason = reason_to_hold_back(task.task, options)) {
        held_back = reason;
      } else {
        read_task(database, verdict, task);
        was_tried = true;
      }
    }
    if (was_tried) {
      plan_.reason = "no usable schedule of it has been confirmed; run `hone tune` again";
    } else if (held_back) {
      plan_.reason = *held_back;
    } else if (!elsewhere.empty()) {
      plan_.reason = explain_other_target(database, elsewhere, model_.target);
    } else if (kernel_.has_only(CallRole::writes_cache)) {
      plan_.reason = "it only writes a cache's new rows, and needs no tuning";
    } else if (kernel_.has_only(CallRole::copies_cache)) {
      plan_.reason = "it copies a cache, which a session does not; `hone tune --dim` tunes it";
    } else if (!kernel_.tunable) {
      plan_.reason = "its sizes depend on data; give `hone tune` a sample with --input";
    } else {
      plan_.reason = file.empty() || std::filesystem::exists(file)
                         ? "the database has no record of it; run `hone tune`"
                         : fmt::format("there is no database {}; run `hone tune`", file.string());
    }
  }

  KernelPlan finish() {
    std::vector<WantedSize> wanted;
    std::ranges::copy_if(tuned_, std::back_inserter(wanted), [&](const WantedSize& size) {
      return std::ranges::any_of(asked_, [&](const auto& asked) {
        return std::ranges::includes(size.sizes, asked.first);
      });
    });
    std::ranges::sort(wanted, {}, &WantedSize::sizes);
    const std::vector<std::string> missing = add_defaults(wanted);
    if (!tuned_.empty() && missing.empty()) {
      if (!awaits_first_check_) plan_.origin = ScheduleOrigin::tuned;
      plan_.reason = awaits_check_ ? "its winner is not used until the whole model has been timed "
                                     "with it; run `hone tune` again"
                                   : "";
    } else if (!tuned_.empty()) {
      plan_.reason = fmt::format("it is tuned at other sizes than {}", fmt::join(missing, ", "));
    }
    plan_.wanted = wanted.size();
    plan_.variants = choose_variants(model_, kernel_, wanted);
    if (must_retreat_) retreat();
    return plan_;
  }

 private:
  /// A false mark is false at every size, and a plug-in's kernel has only one.
  void retreat() {
    const Kernel& kernel = kernel_.kernel;
    for (SizeVariant& variant : plan_.variants) {
      variant.schedule = kernel.procedure ? plain_schedule(kernel, model_.target)
                                          : usual_schedule(kernel, model_.target);
    }
    plan_.origin = ScheduleOrigin::analytic;
    plan_.reason = kernel.procedure
                       ? "its marked loops failed their check, so they run in order"
                       : "no setting of its plug-in passed its check, so it runs on the CPU";
  }

  /// A task that could narrow more than we may is too inexact. The best of one that was allowed
  /// less may be far slower than our default.
  std::optional<std::string_view> reason_to_hold_back(const StoredTask& task,
                                                      const SpaceOptions& ours) const {
    const SpaceOptions its = space_options(task);
    if (its.precision > ours.precision)
      return "it is tuned only for tf32; pass --precision tf32, or run `hone tune`";
    if (its.precision < ours.precision)
      return "it is tuned only at full precision; run `hone tune` with --precision tf32";
    if (its.accuracy < ours.accuracy)
      return "it is tuned only without Winograd; pass --no-winograd, or run `hone tune`";
    if (lacked_instruction(task, kernel_))
      return "it is tuned only on a GPU where a matrix instruction had failed; run `hone tune`";
    return std::nullopt;
  }

  /// Adds the sizes that were asked for and are not tuned, and returns them as they were given.
  std::vector<std::string> add_defaults(std::vector<WantedSize>& wanted) const {
    std::vector<std::string> missing;
    for (const auto& [own, as_given] : asked_) {
      const auto serves = [&](const WantedSize& size) {
        return std::ranges::includes(size.sizes, own);
      };
      if (own.empty() || std::ranges::any_of(tuned_, serves) || !can_run_at(kernel_.kernel, own))
        continue;
      missing.push_back(to_text(as_given));
      wanted.push_back({dimensions_of(likely_sizes(model_, kernel_, own))});
    }
    return missing;
  }

  /// Nothing if the options forbid it, or it is not legal here.
  std::optional<Schedule> usable(const std::string& text, int generator) const {
    try {
      const Schedule schedule = parse_schedule(text);
      if (accuracy_of(schedule.rewrites) > accuracy_) return std::nullopt;
      // An instruction may need a feature that is no part of the target's identity.
      const bool is_doubtful = generator != generator_version ||
                               capabilities_of(model_.target).limits_vary ||
                               !instructions_of(schedule).empty();
      if (is_doubtful && !is_legal(kernel_.kernel, schedule, model_.target)) return std::nullopt;
      return schedule;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  /// Of tasks that differ only in their conditions, the first with a usable schedule counts.
  void read_task(const Database& database, const Verdict& verdict, const TaskSummary& task) {
    if (std::ranges::count(tuned_, task.task.sizes, &WantedSize::sizes) > 0) return;
    const Verdict::Choice choice = verdict.choose(database, task.key);
    WantedSize size{task.task.sizes};
    for (const Winner& winner : choice.winners) {
      if (size.schedules.size() == (size.sizes.empty() ? 1 : most_schedules)) break;
      if (const auto schedule = usable(winner.schedule, winner.generator))
        size.schedules.push_back({*schedule, winner.ratio});
    }
    if (kernel_.kernel.procedure || (model_.target.accelerator && size.schedules.empty()))
      must_retreat_ = must_retreat_ || has_broken_default(database, task.key);
    if (size.schedules.empty()) return;
    tuned_.push_back(std::move(size));
    awaits_check_ |= choice.awaits_check;
    awaits_first_check_ |= choice.awaits_check && choice.is_default;
  }

  const Model& model_;
  const ModelKernel& kernel_;
  KernelPlan plan_;
  /// Some of the kernel's sizes, as a call has them; and the same under the model's names.
  std::map<Dimensions, Dimensions> asked_;
  std::vector<WantedSize> tuned_;
  bool must_retreat_ = false;
  bool awaits_check_ = false;
  bool awaits_first_check_ = false;
  Accuracy accuracy_ = Accuracy::guarded;
};

std::vector<PlanBuilder> builders_for(const Model& model, const CompileOptions& options) {
  const std::vector<Dimensions> asked = combinations(options.sizes);
  std::vector<PlanBuilder> builders;
  for (const ModelKernel& kernel : model.kernels) builders.emplace_back(model, kernel, asked);
  return builders;
}

std::vector<KernelPlan> finish(std::vector<PlanBuilder> builders, const std::stop_token& stop) {
  std::vector<KernelPlan> plans(builders.size());
  const HostLock lock(HostLock::Purpose::work, stop);
  for_each_in_parallel(plans.size(), [&](size_t i) {
    throw_if_stopped(stop);
    plans[i] = builders[i].finish();
  });
  return plans;
}

}  // namespace

std::string_view to_string(ScheduleOrigin origin) {
  constexpr std::array<std::string_view, 2> names{"tuned", "default"};
  return names.at(static_cast<size_t>(origin));
}

std::vector<KernelPlan> plan_kernels(const Model& model, const CompileOptions& options) {
  if (options.untuned) return finish(builders_for(model, options), options.target.fleet.stop);
  const Database database = Database::open_read_only(options.target.database);
  return plan_kernels(model, options, database, Verdict(database, model));
}

std::vector<KernelPlan> plan_kernels(const Model& model, const CompileOptions& options,
                                     const Database& database, const Verdict& verdict) {
  std::vector<PlanBuilder> builders = builders_for(model, options);
  for (PlanBuilder& builder : builders) builder.consult(database, verdict, options.target.database);
  return finish(std::move(builders), options.target.fleet.stop);
}

}  // namespace hone
