#include "session/remote/sharing.h"

#include "compiler/backends/compile_kernel.h"
#include "database/upkeep.h"
#include "runtime/target/json.h"
#include "session/base/stop.h"
#include "session/planning/verdict.h"
#include "session/remote/remote.h"
#include "tracker/sharing.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

void tell(const FleetRequest& fleet, const std::string& text) {
  if (fleet.notify) fleet.notify(text);
}

bool can_share(const fs::path& database, const FleetRequest& fleet) {
  if (fleet.tracker.empty()) return false;
  if (!is_read_only_database(database)) return true;
  tell(fleet, "the database is read-only, so it does not catch up with the tracker");
  return false;
}

/// Connects first, so that an absent tracker leaves no new file behind.
struct Meeting {
  Meeting(const fs::path& file, const FleetRequest& fleet)
      : client(answering(connect(fleet), fleet.stop)),
        database(Database::open(
            file, {.stop = fleet.stop, .notify = [fleet](auto& text) { tell(fleet, text); }})) {}

  static std::unique_ptr<rpc::Client> answering(std::unique_ptr<rpc::Client> client,
                                                const std::stop_token& stop) {
    ask_for_devices(*client, stop);
    return client;
  }

  std::unique_ptr<rpc::Client> client;
  Database database;
};

/// The model's tasks on its target, by key. One that it shares with another model may be stored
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
  for (const std::string& part : parts_of_model(database, file.filename(), tasks))
    offered.parts.insert(part);
  if (!pool.empty()) offered.parts.insert(part_of_pool(pool));
  send_results(database, client, offered, names, stop);
}

}  // namespace

void share_results(Database& database, const Model& model, const fs::path& file,
                   const FleetRequest& fleet, const std::set<std::string>& planned_tasks,
                   const std::stop_token& stop) {
  exchange(database, *connect(fleet), model, file, fleet.key, planned_tasks, stop);
}

void share_results(const Model& model, const fs::path& file, const TargetRequest& request) {
  const FleetRequest& fleet = request.fleet;
  if (!can_share(request.database, fleet)) return;
  Meeting meeting(request.database, fleet);
  exchange(meeting.database, *meeting.client, model, file, fleet.key, {}, fleet.stop);
  throw_if_stopped(fleet.stop);
}

void fetch_results(const fs::path& database, const FleetRequest& fleet, const Scope& scope) {
  if (!can_share(database, fleet)) return;
  Meeting meeting(database, fleet);
  fetch_results(meeting.database, *meeting.client, scope, fleet.stop);
  throw_if_stopped(fleet.stop);
}

void learn_pool(const TargetRequest& request) {
  const FleetRequest& fleet = request.fleet;
  if (!can_share(request.database, fleet)) return;
  if (Database::open_read_only(request.database).pool(request.name))
    fetch_results(request.database, fleet, {.parts = {part_of_pool(request.name)}});
  if (fleet.key.empty()) return;

  Meeting meeting(request.database, fleet);
  fetch_results(meeting.database, *meeting.client, {.parts = {part_of_pool(fleet.key)}},
                fleet.stop);
  if (!is_served(*meeting.client, fleet.key)) return;
  const Target target = parse_target(find_pool(*meeting.client, {fleet.tracker, fleet.key}).target);
  if (const std::optional<Target> before = meeting.database.pool(fleet.key);
      before && *before != target) {
    tell(fleet, fmt::format("the key {} now stands for {}, not {}", fleet.key, describe(target),
                            describe(*before)));
  }
  meeting.database.remember_pool(fleet.key, target);
}

void mention_unused_tracker(const FleetRequest& fleet) {
  if (fleet.tracker.empty()) return;
  tell(fleet,
       fmt::format("no results were exchanged with the tracker at {}; `hone db pull` fetches "
                   "all of its, and `hone db push` sends all of yours",
                   fleet.tracker));
}

int64_t push(const fs::path& database, const FleetRequest& fleet) {
  const std::unique_ptr<rpc::Client> client = connect(fleet);
  Database local = open_existing(database);
  ask_for_devices(*client, fleet.stop);  // An empty database must not hide an absent tracker.
  const int64_t sent = send_results(local, *client, {.everything = true}, {}, fleet.stop);
  throw_if_stopped(fleet.stop);
  return sent;
}

int64_t pull(const fs::path& database, const FleetRequest& fleet) {
  Meeting meeting(database, fleet);
  const int64_t fetched =
      fetch_results(meeting.database, *meeting.client, {.everything = true}, fleet.stop);
  throw_if_stopped(fleet.stop);
  return fetched;
}

}  // namespace hone
