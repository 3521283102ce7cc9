#include "session/planning/open_problem.h"

#include <algorithm>
#include <set>

#include "compiler/backends/compile_kernel.h"
#include "runtime/base/host_lock.h"
#include "session/remote/pools.h"
#include "session/remote/sync.h"
#include "tracker/sync.h"

namespace hone {

CompileOptions options_for(const source::ProblemFile& problem, CompileOptions options) {
  if (options.accuracy == Accuracy::reorders || options.precision != AllowedPrecision::full ||
      options.max_error)
    throw InputError(
        "--no-winograd, --precision and --max-error are for models, not for a problem file");
  TargetRequest& request = options.target;
  if (request.name.empty() && request.fleet.key.empty() && problem.tuned.is_for_gpu())
    request.name = problem.tuned.language == source::Language::cuda ? "cuda" : "opencl";
  return options;
}

void sync_problem(Database& database, const source::SourceTasks& tasks,
                  const std::set<std::string>& keys, const FleetRequest& fleet) {
  const std::unique_ptr<rpc::Client> client = connect(fleet);
  fetch_results(database, *client, {.kernels = {kernel_key(tasks.text())}}, fleet.stop);
  Scope offered{.parts = keys};
  for (const std::string& part :
       parts_of_model(database, tasks.problem().path.filename(), keys, {}))
    offered.parts.insert(part);
  if (!fleet.key.empty()) offered.parts.insert(part_of_pool(fleet.key));
  send_results(database, *client, offered, {}, fleet.stop);
}

OpenProblem::OpenProblem(const std::filesystem::path& path, const CompileOptions& options)
    : tasks_(path), options_(options_for(tasks_.problem(), options)) {
  const TargetRequest& request = options_.target;
  require_dimensions(tasks_.problem().dimensions, options.sizes);
  if (!options.untuned) {
    learn_pool(request);
    fetch_results(request.database, request.fleet, {.kernels = {kernel_key(tasks_.text())}});
  }
  target_ = resolve_target_apart(request);
  source::require_suitable(tasks_.problem(), target_);
  try {
    builder_.emplace(tasks_.problem(), target_);
  } catch (const InputError& error) {
    lack_of_compiler_ = error.what();
  }
}

const source::SourceBuilder& OpenProblem::builder() const {
  if (!builder_) throw InputError("{}", lack_of_compiler_);
  return *builder_;
}

std::vector<ChosenSetting> OpenProblem::settings(std::set<Dimensions> usual) const {
  const Database database = Database::open_read_only(options_.target.database);
  std::vector<TaskSummary> stored = database.tasks_of_kernel(tasks_.text(), generator_version);
  std::erase_if(stored, [&](const TaskSummary& each) { return !counts_for(each.task, target_); });
  std::ranges::stable_partition(
      stored, [&](const TaskSummary& each) { return tasks_.has_same_data(each.task); });
  if (usual.empty()) {
    for (const TaskSummary& each : stored) usual.insert(each.task.sizes);
  }
  std::vector<ChosenSetting> chosen;
  for (const Dimensions& sizes : options_.sizes.empty() && !usual.empty()
                                     ? std::vector(usual.begin(), usual.end())
                                     : combinations(tasks_.problem().dimensions, options_.sizes))
    chosen.push_back(setting_at(sizes, stored, database));
  return chosen;
}

ChosenSetting OpenProblem::setting_at(const Dimensions& sizes,
                                      const std::vector<TaskSummary>& stored,
                                      const Database& database) const {
  ChosenSetting chosen{
      sizes,
      tasks_.problem().first_setting(),
      {},
      options_.untuned ? "--untuned was given" : "this code has not been tuned on this target"};
  tasks_.at(sizes, target_, "")->default_candidate();  // It may break a constraint.
  for (const auto& [key, task, records, best] :
       options_.untuned ? std::vector<TaskSummary>() : stored) {
    // A machine that has no compiler only looks the parameters up.
    const std::string compiler = source::compiler_of(task);
    const bool is_same_compiler = !builder_ || compiler == builder_->compiler();
    if (task.sizes != sizes || !is_same_compiler) {
      chosen.reason = is_same_compiler ? "it was tuned only at other sizes"
                                       : "it was tuned with another compiler, " + compiler;
      continue;
    }
    if (best) return {sizes, source::parse_setting(best->schedule), best};
    for (const StoredTrial& trial : database.trials(key)) {
      const Measurement& result = trial.measurement;
      if (trial.is_default && is_fault(result.failure))
        throw Error("tuning has found no setting of {} that works; the first values gave: {}",
                    task.name, result.detail);
    }
  }
  return chosen;
}

ChosenSetting OpenProblem::only_setting() const {
  std::vector<ChosenSetting> all = settings();
  if (all.size() == 1) return std::move(all[0]);
  std::string sizes;
  for (const ChosenSetting& each : all) sizes += "\n  --dim " + to_text(each.sizes);
  throw InputError("a problem is built for one size at a time; give one of:{}", sizes);
}

Bytes OpenProblem::build(const ChosenSetting& chosen) const {
  const std::stop_token& stop = options_.target.fleet.stop;
  const HostLock lock(HostLock::Purpose::work, stop);
  return builder().build(chosen.setting, chosen.sizes, stop);
}

}  // namespace hone
