#pragma once

#include <stop_token>

#include "rpc/messages.h"
#include "runners/trial/trial_runner.h"

namespace hone {

/// A batch that gives nothing but crashes and wrong results is reported as failed, so that another
/// device shows whether this one is at fault.
rpc::Report run_trial_job(TrialRunner& trials, const rpc::Job& job, const std::stop_token& stop);

}  // namespace hone
