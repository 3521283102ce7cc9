#pragma once

#include <filesystem>
#include <set>
#include <stop_token>
#include <string>

#include "database/parts.h"
#include "session/model/model.h"
#include "session/remote/target.h"

/// What commands exchange with a tracker's database. Only `push` and `pull` move results of a model
/// that the user did not name.
namespace hone {

/// Fetches the tasks of the model's kernels and its verdict. Then sends those on the model's
/// target, the descriptions of `file` that list no others, and the target of the request's pool.
/// `planned_tasks` are the keys of tasks of the model that may have no results yet. It ends early
/// if `stop` is requested.
void share_results(Database& database, const Model& model, const std::filesystem::path& file,
                   const FleetRequest& fleet, const std::set<std::string>& planned_tasks,
                   const std::stop_token& stop);

// These three do nothing if the request names no tracker, or the database is read-only.

void share_results(const Model& model, const std::filesystem::path& file,
                   const TargetRequest& request);

void fetch_results(const std::filesystem::path& database, const FleetRequest& fleet,
                   const Scope& scope);

/// Brings up to date what the database remembers of the pool that the request names, if any.
void learn_pool(const TargetRequest& request);

/// For a command that has no model: if there is a tracker, says that it plays no part.
void mention_unused_tracker(const FleetRequest& fleet);

/// Sends or fetches everything, and returns how many measurements were new to the receiver.
int64_t push(const std::filesystem::path& database, const FleetRequest& fleet);
int64_t pull(const std::filesystem::path& database, const FleetRequest& fleet);

}  // namespace hone
