#include "runners/trial_jobs.h"

#include <algorithm>

#include "rpc/jobs.h"

namespace hone {

rpc::Report run_trial_job(TrialRunner& trials, const rpc::Job& job, const std::stop_token& stop) {
  const BatchResult result = trials.run(rpc::unpack_trial_job(job.parcel).batch, stop);
  const auto is_broken = [](const Measurement& measured) {
    return measured.failure == Failure::crash || measured.failure == Failure::wrong_result;
  };
  std::string problem = result.problem;
  if (result.measurements.size() > 1 &&
      std::all_of(result.measurements.begin(), result.measurements.end(), is_broken)) {
    problem = "every trial of a batch crashed or gave a wrong result";
  }
  return {.outcome = problem.empty() ? rpc::Outcome::done : rpc::Outcome::failed,
          .problem = problem,
          .parcel = rpc::pack(result)};
}

}  // namespace hone
