#include "session/planning/sync_model.h"

#include "compiler/backends/compile_kernel.h"
#include "session/base/stop.h"
#include "session/model/kernel_text.h"
#include "session/planning/verdict.h"
#include "session/remote/pools.h"
#include "session/remote/sync.h"
#include "tracker/sync.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

/// The model's tasks on its target, by key. One that another model has too may be stored
/// under that model's name for it, which must not travel.
std::map<std::string, std::string> names_of_own_tasks(const Database& database,
                                                      const Model& model) {
  std::map<std::string, std::string> names;
  for (const ModelKernel& kernel : model.kernels) {
    for (const TaskSummary& summary : database.tasks_of_kernel(kernel.text, generator_version)) {
      const StoredTask& task = summary.task;
      if (!counts_for(task, model.target)) continue;
      names[summary.key] = task.name.starts_with(kernel.name + "[") ? task.name : kernel.name;
    }
  }
  return names;
}

void exchange(Database& database, rpc::Client& client, const Model& model, const fs::path& file,
              const std::string& pool, std::set<std::string> tasks, const std::stop_token& stop) {
  Scope wanted{.parts = parts_of_verdict(database, model.target, Verdict::kernels_of(model))};
  wanted.parts.insert(model.decision_parts.begin(), model.decision_parts.end());
  for (const ModelKernel& kernel : model.kernels) wanted.kernels.insert(kernel_key(kernel.text));
  fetch_results(database, client, wanted, stop);

  const std::map<std::string, std::string> names = names_of_own_tasks(database, model);
  for (const auto& [key, name] : names) tasks.insert(key);
  // Only now is it known which records the tracker may have checks of.
  const Verdict verdict(database, model);
  Scope checks;
  for (const std::string& key : tasks) {
    for (const std::string& part : verdict.parts(database, key)) checks.parts.insert(part);
  }
  fetch_results(database, client, checks, stop);

  Scope offered{.parts = tasks};
  offered.parts.merge(checks.parts);
  offered.parts.merge(wanted.parts);
  // Another model may have this file name and these tasks, and other names for its nodes.
  std::set<SourceText> sources;
  for (const ModelKernel& kernel : model.kernels) sources.insert(describe_sources(kernel.sources));
  for (const std::string& part : parts_of_model(database, file.filename(), tasks, sources))
    offered.parts.insert(part);
  if (!pool.empty()) offered.parts.insert(part_of_pool(pool));
  send_results(database, client, offered, names, stop);
}

}  // namespace

void sync_model(Database& database, const Model& model, const fs::path& file,
                const FleetRequest& fleet, const std::set<std::string>& planned_tasks,
                const std::stop_token& stop) {
  exchange(database, *connect(fleet), model, file, fleet.key, planned_tasks, stop);
}

void sync_model(const Model& model, const fs::path& file, const TargetRequest& request) {
  const FleetRequest& fleet = request.fleet;
  if (!can_sync(request.database, fleet)) return;
  SyncEnds ends(request.database, fleet);
  exchange(ends.database, *ends.client, model, file, fleet.key, {}, fleet.stop);
  throw_if_stopped(fleet.stop);
}

}  // namespace hone
