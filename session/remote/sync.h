#pragma once

#include <filesystem>
#include <memory>

#include "database/parts.h"
#include "rpc/client.h"
#include "session/remote/fleet_request.h"

/// What commands exchange with a tracker's database. Only `push` and `pull` move results of a model
/// that the user did not name.
namespace hone {

/// False if the request names no tracker, or if the database is read-only, which the user is told.
bool can_sync(const std::filesystem::path& database, const FleetRequest& fleet);

/// A tracker that has answered, and the user's database. It connects first, so that an absent
/// tracker leaves no new file behind.
struct SyncEnds {
  SyncEnds(const std::filesystem::path& file, const FleetRequest& fleet);

  std::unique_ptr<rpc::Client> client;
  Database database;
};

/// Does nothing unless `can_sync`.
void fetch_results(const std::filesystem::path& database, const FleetRequest& fleet,
                   const Scope& scope);

/// For a command that has no model: if there is a tracker, says that it plays no part.
void mention_unused_tracker(const FleetRequest& fleet);

/// Sends or fetches everything, and returns how many measurements were new to the receiver.
int64_t push(const std::filesystem::path& database, const FleetRequest& fleet);
int64_t pull(const std::filesystem::path& database, const FleetRequest& fleet);

}  // namespace hone
