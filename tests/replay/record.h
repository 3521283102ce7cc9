#pragma once

#include "runners/trial/trial_runner.h"
#include "tests/replay/recording.h"

namespace hone::replay {

/// Runs each strategy on the task, and adds the schedules that they try. It times only those that
/// the task lacks, so a second call brings a recording up to date with the space and the models.
void record_searches(RecordedTask& task, TrialRunner& runner);

/// The same for schedules from all over the space.
void record_at_random(RecordedTask& task, TrialRunner& runner);

}  // namespace hone::replay
