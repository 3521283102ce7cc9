#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "api/compile.h"
#include "api/other_targets.h"
#include "api/size_variants.h"
#include "api/stored_task.h"
#include "api/transfer.h"
#include "api/verdict.h"
#include "compiler/codegen/compile_kernel.h"
#include "compiler/module/parallel.h"
#include "database/database.h"
#include "runtime/host_lock.h"

namespace hone {
namespace {

/// How many schedules of a task to look through for one that the options allow.
constexpr int most_schedules = 64;

/// Plans one kernel: first with the database, then with work that can run beside other kernels'.
class Planner {
 public:
  Planner(const Model& model, const ModelKernel& kernel, const CompileOptions& options)
      : model_(model), kernel_(kernel), options_(options), plan_{kernel.name, kernel.tunable} {
    plan_.reason = kernel.tunable ? "--untuned was given" : "its sizes are known only as it runs";
  }

  void consult(const Database& database, const Verdict& verdict) {
    const SpaceOptions options = space_options(model_, kernel_, planned_sizes());
    std::vector<TaskSummary> tasks = database.tasks_of_kernel(kernel_.text, generator_version);
    std::ranges::stable_partition(tasks, [&](const TaskSummary& task) {
      return task.task.conditions == conditions_of(options);
    });
    std::vector<TaskSummary> elsewhere;
    bool was_tried = false;
    bool was_held_back = false;
    for (const TaskSummary& task : tasks) {
      if (!counts_for(task.task, model_.target)) {
        if (task.best) elsewhere.push_back(task);
      } else if (options.allow_winograd && !space_options(task.task).allow_winograd) {
        was_held_back = true;  // Its best may be far slower than our default.
      } else {
        read_task(database, verdict, task);
        was_tried = true;
      }
    }
    if (!tuned_.empty()) return;
    if (!was_tried && !was_held_back)
      neighbours_ = nearest_neighbours(database, kernel_.kernel, options, model_.target);
    if (was_tried) {
      plan_.reason = "no usable schedule of it has been confirmed; run `hone tune` again";
    } else if (was_held_back) {
      plan_.reason = "it is tuned only without Winograd; pass --no-winograd, or run `hone tune`";
    } else if (!elsewhere.empty()) {
      plan_.reason = explain_other_target(database, elsewhere, model_.target);
    } else if (kernel_.tunable) {
      const std::filesystem::path& file = options_.target.database;
      plan_.reason = file.empty() || std::filesystem::exists(file)
                         ? "the database has no record of it; run `hone tune`"
                         : fmt::format("there is no database {}; run `hone tune`", file.string());
    }
  }

  KernelPlan finish() {
    if (tuned_.empty()) {
      plan_untuned();
    } else {
      plan_tuned();
    }
    return plan_;
  }

 private:
  /// Nothing if the options forbid it, or it is not legal here.
  std::optional<Schedule> usable(const std::string& text, int generator) const {
    try {
      const Schedule schedule = parse_schedule(text);
      const auto is_winograd = [](const std::string& name) { return name.starts_with("winograd"); };
      if (!model_.allow_winograd &&
          std::any_of(schedule.rewrites.begin(), schedule.rewrites.end(), is_winograd)) {
        return std::nullopt;
      }
      // Of the capabilities that differ within one identity, only a GPU's limits forbid schedules.
      const bool is_doubtful = generator != generator_version || model_.target.gpu;
      if (is_doubtful && !is_legal(kernel_.kernel, schedule, model_.target)) return std::nullopt;
      return schedule;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  /// Of tasks that differ only in their conditions, the first with a usable schedule counts.
  void read_task(const Database& database, const Verdict& verdict, const TaskSummary& task) {
    if (std::ranges::count(tuned_, task.task.sizes, &TunedSize::sizes) > 0) return;
    TunedSize size{task.task.sizes};
    for (const Winner& winner :
         verdict.obey(task.key, database.winners(task.key, generator_version, most_schedules))) {
      if (const auto schedule = usable(winner.schedule, winner.generator)) {
        size.schedules.push_back({*schedule, winner.ratio});
      }
    }
    if (size.schedules.empty()) return;
    if (!size.sizes.empty()) add_unconfirmed(database.trials(task.key), size);
    tuned_.push_back(std::move(size));
  }

  /// Sharing a packing between sizes may need a schedule that was checked and timed, but never won.
  void add_unconfirmed(std::vector<StoredTrial> trials, TunedSize& size) const {
    std::set<std::string> failed;
    for (const StoredTrial& trial : trials) {
      if (trial.measurement.failure != Failure::none) failed.insert(trial.schedule);
    }
    std::erase_if(trials, [&](const StoredTrial& trial) {
      return trial.generator != generator_version || failed.contains(trial.schedule);
    });
    std::sort(trials.begin(), trials.end(), [](const StoredTrial& a, const StoredTrial& b) {
      return std::tie(a.measurement.ratio, a.schedule) < std::tie(b.measurement.ratio, b.schedule);
    });
    trials.resize(std::min<size_t>(trials.size(), most_schedules));
    for (const StoredTrial& trial : trials) {
      if (const auto schedule = usable(trial.schedule, trial.generator)) {
        size.schedules.push_back({*schedule, trial.measurement.ratio});
      }
    }
    std::stable_sort(size.schedules.begin() + 1, size.schedules.end(),
                     [](const auto& a, const auto& b) { return a.ratio < b.ratio; });
  }

  /// The largest of the sizes that were asked for.
  Dimensions planned_sizes() const {
    Dimensions sizes;
    const std::vector<std::string> names = sizes_of(kernel_.kernel);
    for (size_t i = 0; i < names.size(); ++i) {
      const auto asked = options_.sizes.find(kernel_.calls[0][i]);
      if (asked == options_.sizes.end()) continue;
      sizes[names[i]] = *std::max_element(asked->second.begin(), asked->second.end());
    }
    return sizes;
  }

  void plan_untuned() {
    const SpaceOptions options = space_options(model_, kernel_, planned_sizes());
    const Schedule analytic = default_schedule(kernel_.kernel, model_.target, options);
    const std::optional<Schedule> transferred =
        transfer_schedule(neighbours_, kernel_.kernel, model_.target, options, analytic);
    if (transferred) plan_.origin = ScheduleOrigin::transferred;
    plan_.variants = {{transferred.value_or(analytic)}};
  }

  /// Whether some call runs at these sizes when its dimensions are as `--dim` asks.
  bool is_asked_for(const Dimensions& sizes) const {
    const std::vector<std::string> names = sizes_of(kernel_.kernel);
    return std::any_of(kernel_.calls.begin(), kernel_.calls.end(), [&](const auto& call) {
      for (size_t i = 0; i < names.size(); ++i) {
        const auto asked = options_.sizes.find(call[i]);
        if (asked == options_.sizes.end()) continue;
        if (std::count(asked->second.begin(), asked->second.end(), sizes.at(names[i])) == 0) {
          return false;
        }
      }
      return true;
    });
  }

  /// Each "NAME=N" of `--dim` that the kernel depends on and is not tuned at.
  std::set<std::string> sizes_not_tuned() const {
    const std::vector<std::string> names = sizes_of(kernel_.kernel);
    std::set<std::string> missing;
    for (const std::vector<std::string>& call : kernel_.calls) {
      for (size_t i = 0; i < names.size(); ++i) {
        if (!options_.sizes.contains(call[i])) continue;
        for (const int64_t asked : options_.sizes.at(call[i])) {
          const auto is_at = [&](const TunedSize& each) {
            return each.sizes.at(names[i]) == asked;
          };
          if (std::any_of(tuned_.begin(), tuned_.end(), is_at) ||
              !can_run_at(kernel_.kernel, {{names[i], asked}}))
            continue;
          missing.insert(fmt::format("{}={}", call[i], asked));
        }
      }
    }
    return missing;
  }

  void plan_tuned() {
    const std::set<std::string> missing = sizes_not_tuned();
    const auto is_wanted = [&](const TunedSize& each) { return is_asked_for(each.sizes); };
    if (missing.empty() && std::any_of(tuned_.begin(), tuned_.end(), is_wanted)) {
      std::erase_if(tuned_, std::not_fn(is_wanted));
      plan_.origin = ScheduleOrigin::tuned;
      plan_.reason.clear();
    } else {
      plan_.origin = ScheduleOrigin::transferred;
      plan_.reason =
          fmt::format("it is tuned at other sizes than {}",
                      missing.empty() ? "these" : fmt::to_string(fmt::join(missing, ", ")));
    }
    std::sort(tuned_.begin(), tuned_.end(), [](auto& a, auto& b) { return a.sizes < b.sizes; });
    plan_.variants = choose_variants(kernel_.kernel, model_.target, tuned_);
  }

  const Model& model_;
  const ModelKernel& kernel_;
  const CompileOptions& options_;
  KernelPlan plan_;
  std::vector<TunedSize> tuned_;
  std::vector<Neighbour> neighbours_;
};

}  // namespace

std::vector<KernelPlan> plan_kernels(const Model& model, const CompileOptions& options) {
  std::vector<Planner> planners;
  for (const ModelKernel& kernel : model.kernels) planners.emplace_back(model, kernel, options);
  if (!options.untuned) {
    const Database database = Database::open_read_only(options.target.database);
    const Verdict verdict(database, model);
    for (Planner& planner : planners) planner.consult(database, verdict);
  }
  std::vector<KernelPlan> plans(planners.size());
  const HostLock lock(HostLock::Purpose::work, options.target.fleet.stop);
  for_each_in_parallel(plans.size(), [&](size_t i) { plans[i] = planners[i].finish(); });
  return plans;
}

}  // namespace hone
