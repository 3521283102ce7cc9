#pragma once

#include <memory>
#include <string>

#include "tuner/problem.h"

/// The kinds of problem that Hone tunes. The database and the fleet carry a problem as text, in the
/// `kernel` of a `StoredTask` or a `TrialTask`. The start of that text tells its kind.
namespace hone {

/// The problem that a task's records belong to. Throws `InputError` if this version cannot read it.
std::unique_ptr<tuner::Problem> problem_of(const StoredTask& task);

/// The bytes of the trial module for one candidate. It is this program's `TrialBuilder`.
std::string build_trial(const TrialTask& task, const std::string& candidate);

}  // namespace hone
