#include "session/problems/kernel/kernel_problem.h"

#include <algorithm>
#include <utility>

#include "compiler/backends/cpu/space/features.h"
#include "compiler/backends/plain.h"
#include "compiler/emit/llvm/contain_crash.h"
#include "compiler/kernel/text.h"
#include "compiler/module/trial_module.h"
#include "compiler/schedule/setting.h"
#include "runners/trial/reference.h"
#include "runtime/devices/traits.h"
#include "session/model/instructions.h"
#include "session/model/stored_task.h"
#include "session/problems/kernel/trial_task.h"
#include "tuner/prior.h"

namespace hone {
namespace {

tuner::Point for_tuner(Point point) { return {point.family, std::move(point.options)}; }

}  // namespace

KernelProblem::KernelProblem(StoredTask key, Kernel kernel)
    : key_(std::move(key)),
      kernel_(std::move(kernel)),
      settings_(settings_of(kernel_, key_.target)) {}

KernelProblem::KernelProblem(const StoredTask& key)
    : KernelProblem(key, parse_kernel(key.kernel)) {}

const Space& KernelProblem::space() const {
  if (!space_) space_.emplace(kernel_, key_.target, space_options(key_));
  return *space_;
}

TrialTask KernelProblem::trial_task(uint64_t seed) const {
  const SpaceOptions options = space_options(key_);
  TrialTask task = describe_task(kernel_, key_.sizes, key_.target, options.cold_constants, seed);
  task.precision =
      std::ranges::max(task.precision, type_as_exact_as(options.precision), {}, tolerance_of);
  return task;
}

const std::vector<tuner::Family>& KernelProblem::families() const {
  if (!families_.empty()) return families_;
  for (const Family& family : space().families()) {
    std::vector<tuner::Choice>& choices = families_.emplace_back().choices;
    for (const Choice& choice : family.choices) choices.push_back({choice.name, choice.options});
  }
  return families_;
}

std::string KernelProblem::candidate_at(const tuner::Point& point) const {
  return to_text(space().schedule_at({point.family, point.options}));
}

tuner::Point KernelProblem::nearest_point(const std::string& candidate) const {
  return for_tuner(space().nearest_point(parse_schedule(candidate)));
}

std::string KernelProblem::reference() const {
  return to_text(plain_schedule(kernel_, key_.target));
}

std::vector<tuner::Point> KernelProblem::starting_points() const {
  std::vector<tuner::Point> points;
  for (const Point& point : space().best_points()) points.push_back(for_tuner(point));
  return points;
}

tuner::Estimate KernelProblem::estimate(const tuner::Point& point) const {
  return estimate_of(space().schedule_at({point.family, point.options}));
}

tuner::Estimate KernelProblem::estimate_candidate(const std::string& candidate) const {
  return estimate_of(parse_schedule(candidate));
}

tuner::Estimate KernelProblem::estimate_of(const Schedule& schedule) const {
  Estimate estimate = space().estimate(schedule);
  const bool has_model = !settings_ || settings_->seconds;
  return {has_model ? std::optional(estimate.seconds) : std::nullopt, std::move(estimate.features)};
}

std::string KernelProblem::feature_set() const {
  return settings_ ? Problem::feature_set() : "kernel";
}

bool KernelProblem::allows(const tuner::Point& point) const {
  return !settings_ || !settings_->seconds ||
         settings_->seconds(
             values_in(settings_->schedule_at({0, point.options}), settings_->tunables));
}

bool KernelProblem::is_reference_a_candidate() const {
  return !settings_ || settings_->form != Schedule::Form::offloaded;
}

const tuner::Prior* KernelProblem::prior() const {
  if (settings_ || !traits_of(key_.target).uses_host_cores) return nullptr;
  // `python -m bench.train_prior` writes it.
  constexpr std::string_view trees =
#include "session/problems/kernel/cpu_prior.inc"
      ;
  static const tuner::Prior prior(trees, cpu_feature_names());
  return &prior;
}

std::string build_kernel_trial(const TrialTask& task, const std::string& candidate) {
  const Kernel kernel = parse_kernel(task.kernel);
  const Schedule schedule = parse_schedule(candidate);
  try {
    return build_trial_module(kernel, schedule, task.target, task.sizes);
  } catch (const LlvmCrash& crash) {
    if (schedule != plain_schedule(kernel, task.target)) throw BrokenInvariant(crash.what());
  }
  // Losing the reference would cost every schedule of the task.
  return build_trial_module(kernel, scalar_schedule(kernel, task.target), task.target, task.sizes);
}

}  // namespace hone
