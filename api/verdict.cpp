#include "api/verdict.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/compile.h"
#include "api/deadline.h"
#include "compiler/kernel/flops.h"
#include "runners/benchmark.h"
#include "runners/this_device.h"
#include "runtime/executor.h"
#include "runtime/host_lock.h"
#include "runtime/json.h"

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int fewest_calls =
    2 * 2 * 6;  // Two modules, a call to settle and one to time, six rounds.
constexpr Seconds shortest_timing{0.4};

/// A call for each combination of sizes.
std::vector<SavedCall> compile_calls(const Model& model, const DimensionSizes& sizes,
                                     const std::vector<std::string>& schedules, Executor& executor,
                                     const std::stop_token& stop) {
  std::vector<KernelPlan> plans(model.kernels.size());
  const std::vector<ModelTask> tasks = tasks_of(model, sizes);
  for (size_t i = 0; i < tasks.size(); ++i) {
    plans[tasks[i].kernel - model.kernels.data()].variants.push_back(
        {parse_schedule(schedules[i]), tasks[i].sizes});
  }
  for (size_t i = 0; i < plans.size(); ++i) {
    if (!plans[i].variants.empty()) continue;
    const ModelKernel& kernel = model.kernels[i];
    plans[i].variants.push_back(
        {default_schedule(kernel.kernel, model.target, space_options(model, kernel, {}))});
  }
  const Module module = Module::from_bytes(compile(model, plans, {}, stop));
  const GivenInputs none(module.function("main").inputs.size());
  std::vector<SavedCall> calls;
  for (const Dimensions& dimensions : combinations(model.dimensions, sizes)) {
    calls.emplace_back(executor, module, "main", complete_inputs(module, none, dimensions));
  }
  return calls;
}

}  // namespace

std::string Verdict::kernels_of(const Model& model) {
  std::string text;
  for (const ModelKernel& kernel : model.kernels) {
    text += fmt::format("\n{} {}", kernel.calls.size(), kernel.text);
  }
  return text;
}

Verdict::Verdict(const Database& database, const Model& model) {
  const std::optional<std::string> text = database.verdict(model.target, kernels_of(model));
  if (!text) return;
  try {
    parse_json(*text).at("rejections").get_to(rejections_);
  } catch (const nlohmann::json::exception& error) {
    throw InputError("the database's verdict on this model is damaged: {}", error.what());
  }
}

std::vector<Winner> Verdict::obey(const std::string& task_key, std::vector<Winner> winners) const {
  const auto found = rejections_.find(task_key);
  if (found == rejections_.end() || winners.empty() || winners[0].schedule != found->second.first) {
    return winners;
  }
  const auto kept = std::find_if(winners.begin(), winners.end(), [&](const Winner& winner) {
    return winner.schedule == found->second.second;
  });
  if (kept != winners.end()) winners.erase(winners.begin(), kept);
  return winners;
}

void Verdict::revise(Database& database, const Model& model, const ModelComparison& comparison,
                     const std::vector<std::string>& judged, const Rejections& rejections) {
  for (const std::string& key : judged) rejections_.erase(key);
  rejections_.insert(rejections.begin(), rejections.end());
  const nlohmann::json verdict{{"old_seconds", comparison.old_seconds},
                               {"new_seconds", comparison.new_seconds},
                               {"rejections", rejections_}};
  database.set_verdict(verdict_key(model.target, kernels_of(model)), verdict.dump());
}

Seconds time_to_compare(const Model& model, const DimensionSizes& sizes) {
  const std::vector<ModelTask> tasks = tasks_of(model, sizes);
  double operations = 0;
  for (const ModelTask& task : tasks) {
    operations +=
        task.calls * count_flops(task.kernel->kernel, {task.sizes.begin(), task.sizes.end()});
  }
  operations *= static_cast<double>(combinations(model.dimensions, sizes).size());
  const Seconds compiling(0.06 * static_cast<double>(tasks.size()) +
                          static_cast<double>(model.weight_bytes) / 200e6);
  return 2 * compiling + std::max(2 * shortest_timing, Seconds(fewest_calls * operations / 50e9));
}

std::optional<ModelComparison> compare_choices(const Model& model, const DimensionSizes& sizes,
                                               const std::vector<std::string>& old_schedules,
                                               const std::vector<std::string>& new_schedules,
                                               Clock::time_point deadline,
                                               const std::stop_token& stop) try {
  const auto has_time_for = [&](Seconds work) {
    return !stop.stop_requested() && work < deadline - Clock::now();
  };
  const Deadline patience(deadline, stop);
  const OnFastestCores pinned(model.target.threads);
  Executor executor(model.target.threads);
  auto began = Clock::now();
  std::vector<SavedCall> before =
      compile_calls(model, sizes, old_schedules, executor, patience.token());
  if (!has_time_for(Clock::now() - began)) return std::nullopt;
  std::vector<SavedCall> after =
      compile_calls(model, sizes, new_schedules, executor, patience.token());
  for (size_t i = 0; i < after.size(); ++i) after[i].share_tensors_with(before[i]);
  std::vector<std::function<void()>> calls;
  for (std::vector<SavedCall>* side : {&before, &after}) {
    calls.emplace_back([side] {
      for (SavedCall& call : *side) call();
    });
  }

  const HostLock lock(HostLock::Purpose::timing, patience.token());
  if (patience.has_passed()) return std::nullopt;
  began = Clock::now();
  calls.front()();
  if (!has_time_for(
          std::max<Seconds>(fewest_calls * (Clock::now() - began), 2 * shortest_timing))) {
    return std::nullopt;
  }
  const std::vector<Timing> timings = time_in_turns(calls, shortest_timing);
  const Ratio ratio = ratio_of(timings[1], timings[0]);
  const double old_seconds = Seconds(timings[0].median).count();
  return ModelComparison{old_seconds, old_seconds * ratio.median, ratio.low, ratio.high,
                         ratio.is_slower()};
} catch (const Error&) {
  if (!stop.stop_requested() && Clock::now() < deadline) throw;
  return std::nullopt;
}

}  // namespace hone
