#include "session/tuning/judge.h"

#include <algorithm>
#include <cmath>

#include "compiler/backends/compile_kernel.h"
#include "session/base/deadline.h"
#include "session/model/stored_task.h"
#include "session/planning/broken_default.h"

namespace hone {

Judge::Judge(const Model& model, const Model& earlier, const std::vector<ModelTask>& tasks,
             ModelCheck& check, Database& database, const TuneOptions& options)
    : model_(model),
      earlier_(earlier),
      check_(check),
      database_(database),
      options_(options),
      verdict_(database, model),
      has_old_winners_(!earlier.decisions.chosen.empty()) {
  for (const ModelTask& task : tasks) {
    const std::string key = task_key(stored_task(model, task));
    tasks_.push_back({key, task.runs});
    has_old_winners_ = has_old_winners_ || database.best(key, generator_version);
    verdict_.hold(database, key);
  }
  if (!model.is_one_call()) verdict_.store(database);
}

Judge::Seconds Judge::time_needed(Seconds run_time) const {
  return std::max(check_.time_to_compare(run_time, has_old_winners_), verdict_.time_to_check);
}

std::optional<ModelComparison> Judge::decide(Seconds run_time, Clock::time_point deadline) {
  if (options_.stop.stop_requested()) return std::nullopt;
  const Clock::time_point began = Clock::now();
  const Deadline limit(deadline, options_.stop);
  try {
    if (time_needed(run_time) < 2 * (deadline - began)) return compare(limit.token());
  } catch (const InputError& error) {
    options_.warn(
        fmt::format("cannot run the whole model, so compiling keeps the earlier schedules; if it "
                    "refuses random inputs, give `hone tune` a sample with --input: {}",
                    error.what()));
    return std::nullopt;
  } catch (const Error&) {
    if (!limit.has_passed()) throw;
    if (options_.stop.stop_requested()) return std::nullopt;
    verdict_.time_to_check =
        std::max<Seconds>(verdict_.time_to_check, 1.5 * (Clock::now() - began));
  }
  if (model_.is_one_call()) return std::nullopt;
  verdict_.store(database_);
  options_.warn(
      fmt::format("there was no time to check the whole model, so compiling keeps the earlier "
                  "schedules; run `hone tune` again with --time {:.0f}s or more",
                  std::ceil(2 * time_needed(run_time).count())));
  return std::nullopt;
}

std::optional<ModelComparison> Judge::compare(const std::stop_token& stop) {
  CompileOptions options = options_.compile;
  options.target.fleet.stop = stop;
  Verdict accepting = verdict_;
  for (const Task& task : tasks_) accepting.accept(database_, task.key);
  std::optional<ModelComparison> comparison;
  // With a broken default, the untuned module is no yardstick.
  if (std::ranges::none_of(
          tasks_, [&](const Task& task) { return has_broken_default(database_, task.key); })) {
    std::optional<ModelCheck::Planned> old;
    if (has_old_winners_) {
      const Verdict verdict = &earlier_ == &model_ ? verdict_ : Verdict(database_, earlier_);
      old = {&earlier_, plan_kernels(earlier_, options, database_, verdict)};
    }
    comparison =
        check_.compare(old, {&model_, plan_kernels(model_, options, database_, accepting)}, stop);
  }
  settle(comparison.value_or(ModelComparison{}));
  return comparison;
}

/// A task goes back as far as any run that calls it must.
void Judge::settle(const ModelComparison& comparison) {
  for (const Task& task : tasks_) {
    KeptSchedules kept = KeptSchedules::fresh;
    for (size_t run = 0; run < comparison.runs.size(); ++run) {
      if (task.runs.contains(run)) kept = std::max(kept, comparison.runs[run].kept);
    }
    if (kept == KeptSchedules::fresh) {
      verdict_.accept(database_, task.key);
    } else {
      verdict_.reject(database_, task.key, kept == KeptSchedules::untuned);
    }
  }
  verdict_.time_to_check = {};
  verdict_.store(database_);
}

}  // namespace hone
