#pragma once

#include <string>

#include "rpc/messages.h"
#include "rpc/trial.h"

/// Batches of trials as jobs and reports. Unpacking verifies, and throws `Error`.
namespace hone::rpc {

using TrialLabels = wire::TrialLabelsT;

struct TrialJob {
  TrialBatch batch;
  TrialLabels labels;

  bool operator==(const TrialJob&) const = default;
};

/// A task alone, as a runner sends it to its worker.
std::string serialise(const TrialTask& task);
TrialTask parse_trial_task(const std::string& bytes);

/// Sets the kind and the body. The modules become attachments.
Job pack(const TrialJob& trials);
/// Leaves out the modules whose attachments have not been fetched.
TrialJob unpack_trial_job(const Job& job);

Report pack(const BatchResult& result);

/// What a report says of a batch of `candidates`, whatever its outcome. There is one measurement
/// for each candidate, or a problem.
BatchResult batch_result_of(const Report& report, size_t candidates);

}  // namespace hone::rpc
