#pragma once

#include <filesystem>
#include <set>
#include <stop_token>
#include <string>

#include "database/database.h"
#include "session/model/model.h"
#include "session/remote/target.h"

/// Exchanging one model's records with a tracker, so that everyone plans from the same ones.
namespace hone {

/// Fetches the tasks of the model's kernels, its verdict and its decisions. Then sends those on the
/// model's target, the descriptions of `file` that list no others, and the target of the request's
/// pool. `planned_tasks` are the keys of tasks of the model that may have no results yet. It ends
/// early if `stop` is requested.
void sync_model(Database& database, const Model& model, const std::filesystem::path& file,
                const FleetRequest& fleet, const std::set<std::string>& planned_tasks,
                const std::stop_token& stop);

/// The same for the request's database. It does nothing unless `can_sync`.
void sync_model(const Model& model, const std::filesystem::path& file,
                const TargetRequest& request);

}  // namespace hone
