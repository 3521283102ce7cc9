#include "runners/trial_jobs.h"

#include <algorithm>

#include "rpc/jobs.h"

namespace hone {

rpc::Report run_trial_job(TrialRunner& trials, const rpc::Job& job, const std::stop_token& stop) {
  const BatchResult result = trials.run(rpc::unpack_trial_job(job).batch, stop);
  const auto is_broken = [](const Measurement& measured) {
    return measured.failure == Failure::crash || measured.failure == Failure::wrong_result;
  };
  rpc::Report report = rpc::pack(result);
  report.problem = result.problem;
  if (result.measurements.size() > 1 && std::ranges::all_of(result.measurements, is_broken))
    report.problem = "every trial of a batch crashed or gave a wrong result";
  if (!report.problem.empty()) report.outcome = rpc::Outcome::failed;
  return report;
}

}  // namespace hone
