#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tuner/tuner.h"

namespace hone::replay {

/// Gives the ratio of each candidate of a batch, or nothing for one that fails.
using Ratios = std::function<std::vector<std::optional<double>>(const TrialBatch&)>;

/// Tunes one problem as `hone tune` does on one device, with two batches out at a time. Returns the
/// ratios of its trials in order, up to the first that is at most `enough`. A failure's is
/// infinite.
std::vector<double> drive(std::shared_ptr<const tuner::Problem> problem,
                          const tuner::TunerOptions& options, const Ratios& ratios,
                          double enough = 0);

}  // namespace hone::replay
