#pragma once

#include <string>
#include <vector>

#include "database/database.h"
#include "session/model/model.h"
#include "tuner/task_tuner.h"

/// What a tuning run starts from.
namespace hone {

/// Adds what the database knows of the task and its neighbours. With `retune`, only its winners
/// count, as schedules to measure again.
TuningTask load_task(const Database& database, const Model& model, const ModelTask& task,
                     uint64_t seed, bool retune);

/// A sample of the target's stored results for the cost model, from the tasks with `preferred_keys`
/// before any others.
std::vector<std::vector<Observation>> load_background(
    const Database& database, const Model& model, const std::vector<std::string>& preferred_keys);

}  // namespace hone
