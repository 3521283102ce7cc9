#include "runners/trial_jobs.h"

#include <algorithm>

#include "rpc/jobs.h"

namespace hone {

rpc::Report run_trial_job(TrialRunner& trials, const rpc::Job& job, const std::stop_token& stop) {
  const TrialBatch batch = rpc::unpack_trial_job(job).batch;
  const BatchResult result = trials.run(batch, stop);
  const auto is_broken = [](const Measurement& measured) {
    return measured.failure == Failure::crash || measured.failure == Failure::wrong_result;
  };
  rpc::Report report = rpc::pack(result);
  // The device is not to blame for what a user's code does.
  if (batch.task.is_foreign) return report;
  report.problem = result.problem;
  if (result.measurements.size() > 1 && std::ranges::all_of(result.measurements, is_broken))
    report.problem = "every trial of a batch crashed or gave a wrong result";
  if (!report.problem.empty()) report.outcome = rpc::Outcome::failed;
  return report;
}

}  // namespace hone
