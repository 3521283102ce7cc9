#pragma once

#include "runners/trial/trial_runner.h"

namespace hone {

/// Builds trial modules with this program's compiler.
TrialBuilder trial_builder();

}  // namespace hone
