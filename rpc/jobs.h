#pragma once

#include <string>

#include "rpc/messages.h"
#include "rpc/trial.h"

/// Batches of trials as jobs and reports. Unpacking verifies, and throws `Error`.
namespace hone::rpc {

/// A batch, with what a tracker needs to file its results.
struct TrialJob {
  TrialBatch batch;
  std::string task_name;  ///< With none, the results are not filed.
  std::string structure;
  std::string default_schedule;
  int generator = 0;
  std::string conditions;

  bool operator==(const TrialJob&) const = default;
};

/// Sets the kind and the body. The modules become attachments.
Job pack(const TrialJob& trials);
/// Leaves out the modules whose attachments have not been fetched.
TrialJob unpack_trial_job(const Job& job);

Report pack(const BatchResult& result);

/// What a report says of a batch of `candidates`, whatever its outcome. There is one measurement
/// for each candidate, or a problem.
BatchResult batch_result_of(const Report& report, size_t candidates);

}  // namespace hone::rpc
