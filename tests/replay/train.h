#pragma once

#include <span>
#include <string>
#include <vector>

#include "tests/replay/recording.h"
#include "tuner/cost_model.h"

namespace hone::replay {

using Observations = std::vector<tuner::Observation>;

/// Today's estimate of each schedule that today's compiler still takes.
Observations observe(const RecordedTask& task);

/// The text of a `tuner::Prior` for the analytic model's errors on these tasks.
std::string train_prior(std::span<const Observations> tasks);

/// The squared error that the prior leaves, as a share of the analytic model's own.
double error_left(const tuner::Prior& prior, std::span<const Observations> tasks);

}  // namespace hone::replay
