#include "session/tuning/replay.h"

#include <algorithm>

#include "runners/device_target.h"
#include "runtime/base/error.h"
#include "runtime/devices/traits.h"
#include "runtime/target/json.h"
#include "session/problems/kinds.h"
#include "session/remote/fleet.h"

namespace hone {
namespace {

/// What to build the record for. On a pool, that must be a target that its devices are.
Target target_for(const StoredTask& task, const Target& device, bool is_pool) {
  Target own = device;
  own.threads = task.target.threads;
  if (!can_run(device, task.target) && !counts_for(task, own)) {
    throw InputError(
        "the record is for {}, which {} cannot run; name a pool of such devices with --key",
        describe(task.target), describe(device));
  }
  if (can_run(device, task.target)) {
    if (!is_pool || is_part_of(task.target, device)) return task.target;
    own.features = task.target.features;
  }
  if (is_pool) own.threads = std::min(own.threads, device.threads);
  return own;
}

}  // namespace

Measurement replay(const Record& record, const FleetRequest& request) {
  StoredTask task = record.task;
  problem_of(task)->trial_task(0);  // It may refuse, whatever the device.
  FleetRequest devices = request;
  devices.device = device_for(task.target);
  devices.target = task.target;
  devices.threads = task.target.threads;
  Fleet fleet(devices, build_trial);
  task.target = target_for(task, fleet.target(), !request.key.empty());
  const std::unique_ptr<tuner::Problem> problem = problem_of(task);
  TrialBatch batch{.task = problem->trial_task(0),
                   .plain = {problem->reference()},
                   .incumbent = {problem->default_candidate()},
                   .candidates = {{record.trials.at(0).schedule}},
                   .confirm = true};
  fleet.submit({std::move(batch)});
  std::optional<FinishedOrder> finished;
  while (!finished) finished = fleet.wait(std::chrono::seconds(1));
  if (!finished->result.problem.empty()) throw Error("{}", finished->result.problem);
  return finished->result.measurements.at(0);
}

}  // namespace hone
