#include "session/model/runs.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/schedule/access.h"

namespace hone {
namespace {

/// The values of `sizes_of(kernel.kernel)` in a call, and what the caller names them.
struct SizedCall {
  const std::vector<std::string>* names;
  std::vector<int64_t> sizes;
  double count = 1;
};

std::vector<SizedCall> calls_in(const Model& model, const ModelKernel& kernel,
                                const ModelRun& run) {
  // A loop may call a kernel at a new size each time.
  constexpr size_t most_seen_sizes = 8;
  std::vector<SizedCall> calls;
  if ((run.generation && kernel.has_only(CallRole::copies_cache)) ||
      (run.generation.prompt > 0 && kernel.has_only(CallRole::follows_caches))) {
    return calls;
  }
  if (std::ranges::any_of(kernel.calls,
                          [&](const auto& names) { return !model.has_dimensions(names); })) {
    for (const KernelCalls& seen : run.calls) {
      if (seen.source == kernel.text)
        calls.push_back({kernel.calls.data(), seen.sizes, static_cast<double>(seen.count)});
    }
    std::ranges::stable_sort(calls, std::greater(), &SizedCall::count);
    calls.resize(std::min(calls.size(), most_seen_sizes));
    if (!calls.empty()) return calls;
  }
  for (size_t i = 0; i < kernel.calls.size(); ++i) {
    const std::vector<std::string>& names = kernel.calls[i];
    if (!model.has_dimensions(names)) continue;
    const int64_t turns = planned_extent(kernel.turns[i], {run.sizes.begin(), run.sizes.end()});
    SizedCall& call = calls.emplace_back(SizedCall{&names, {}, static_cast<double>(turns)});
    for (const std::string& name : names)
      call.sizes.push_back(model.spares.contains(name) ? tuned_spare : run.sizes.at(name));
  }
  return calls;
}

ModelTask task_at(const Model& model, const ModelKernel& kernel, const SizedCall& call) {
  ModelTask task{&kernel, kernel.name};
  const std::vector<std::string> sizes = sizes_of(kernel.kernel);
  std::vector<std::string> shown;
  for (size_t i = 0; i < sizes.size(); ++i) {
    task.sizes[sizes[i]] = call.sizes.at(i);
    if (!model.spares.contains(call.names->at(i)))
      shown.push_back(fmt::format("{}={}", call.names->at(i), call.sizes[i]));
  }
  if (!shown.empty()) task.name += fmt::format("[{}]", fmt::join(shown, ","));
  return task;
}

}  // namespace

std::vector<ModelTask> tasks_of(const Model& model, const std::vector<ModelRun>& runs) {
  std::vector<ModelTask> tasks;
  std::string impossible;
  for (const ModelKernel& kernel : model.kernels) {
    std::map<Dimensions, size_t> positions;
    for (size_t run = 0; run < runs.size(); ++run) {
      const double share = runs[run].generation ? static_cast<double>(runs[run].repeats)
                                                : 1 / static_cast<double>(runs.size());
      for (const SizedCall& call : calls_in(model, kernel, runs[run])) {
        ModelTask task = task_at(model, kernel, call);
        if (!positions.contains(task.sizes) && !can_run_at(kernel.kernel, task.sizes)) {
          impossible = task.name;
          continue;
        }
        const auto [entry, is_new] = positions.try_emplace(task.sizes, tasks.size());
        if (is_new) tasks.push_back(std::move(task));
        tasks[entry->second].calls += call.count * share;
        tasks[entry->second].runs.insert(run);
      }
    }
  }
  if (tasks.empty() && !impossible.empty())
    throw InputError("{} cannot run: an extent is negative or too large", impossible);
  return tasks;
}

}  // namespace hone
