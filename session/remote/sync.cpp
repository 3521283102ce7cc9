#include "session/remote/sync.h"

#include "database/upkeep.h"
#include "session/base/stop.h"
#include "session/remote/pools.h"
#include "tracker/sync.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

void tell(const FleetRequest& fleet, const std::string& text) {
  if (fleet.notify) fleet.notify(text);
}

std::unique_ptr<rpc::Client> connect_and_greet(const FleetRequest& fleet) {
  std::unique_ptr<rpc::Client> client = connect(fleet);
  ask_for_devices(*client, fleet.stop);
  return client;
}

}  // namespace

bool can_sync(const fs::path& database, const FleetRequest& fleet) {
  if (fleet.tracker.empty()) return false;
  if (!is_read_only_database(database)) return true;
  tell(fleet, "the database is read-only, so it does not catch up with the tracker");
  return false;
}

SyncEnds::SyncEnds(const fs::path& file, const FleetRequest& fleet)
    : client(connect_and_greet(fleet)),
      database(Database::open(
          file, {.stop = fleet.stop, .notify = [fleet](auto& text) { tell(fleet, text); }})) {}

void fetch_results(const fs::path& database, const FleetRequest& fleet, const Scope& scope) {
  if (!can_sync(database, fleet)) return;
  SyncEnds ends(database, fleet);
  fetch_results(ends.database, *ends.client, scope, fleet.stop);
  throw_if_stopped(fleet.stop);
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
  SyncEnds ends(database, fleet);
  const int64_t fetched =
      fetch_results(ends.database, *ends.client, {.everything = true}, fleet.stop);
  throw_if_stopped(fleet.stop);
  return fetched;
}

}  // namespace hone
