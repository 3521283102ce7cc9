#pragma once

#include <memory>
#include <vector>

#include "database/database.h"
#include "session/model/model.h"
#include "tuner/tuner.h"

/// What a tuning run starts from.
namespace hone {

/// A problem of any kind, with what the database knows of it. With `retune`, only its winners
/// count, as candidates to measure again.
tuner::TuningTask load_task(const Database& database, std::shared_ptr<const tuner::Problem> problem,
                            bool retune);

/// The same for one of a model's kernels, with the winners of its neighbours as suggestions.
tuner::TuningTask load_task(const Database& database, const Model& model, const ModelTask& task,
                            bool retune);

/// A sample of the target's stored results for the cost model, from `tasks` before any others.
tuner::Background load_background(const Database& database, const Target& target,
                                  const std::vector<tuner::TuningTask>& tasks);

}  // namespace hone
