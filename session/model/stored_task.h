#pragma once

#include <string>

#include "database/records.h"
#include "session/model/model.h"

/// Tasks as the database knows them. Ratios are to a task's default schedule, so whatever changes
/// that is part of the task: its conditions.
namespace hone {

/// "cold_constants", "no_winograd", both or nothing. The words are a stored format.
std::string conditions_of(const SpaceOptions& options);

StoredTask stored_task(const Model& model, const ModelTask& task);

/// The options of the space that the task was tuned in.
SpaceOptions space_options(const StoredTask& task);

}  // namespace hone
