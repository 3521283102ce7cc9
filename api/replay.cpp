#include "api/replay.h"

#include <algorithm>

#include "api/fleet.h"
#include "api/stored_task.h"
#include "api/trial_builder.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"
#include "compiler/schedule/plain.h"
#include "compiler/schedule/space.h"
#include "runners/device_target.h"
#include "runtime/error.h"
#include "runtime/target_json.h"
#include "tuner/trial_task.h"

namespace hone {

Measurement replay(const Record& record, const FleetRequest& request) {
  const StoredTask& task = record.task;
  FleetRequest devices = request;
  devices.device = device_for(task.target);
  Fleet fleet(devices, trial_builder());
  if (!can_run(fleet.target(), task.target)) {
    throw InputError(
        "the record is for {}, which {} cannot run; name a pool of such devices with --key",
        describe(task.target), describe(fleet.target()));
  }
  const Kernel kernel = parse_kernel(task.kernel);
  const SpaceOptions options = space_options(task);
  const std::string baseline = to_text(default_schedule(kernel, task.target, options));
  TrialBatch batch{
      .task = describe_task(kernel, task.sizes, task.target, options.cold_constants, 0),
      .plain = {to_text(plain_schedule(kernel, task.target))},
      .incumbent = {baseline},
      .candidates = {{record.trials.at(0).schedule}},
      .confirm = true};
  fleet.submit({std::move(batch), task.name, structure_text(kernel), baseline, task.conditions});
  std::optional<FinishedOrder> finished;
  while (!finished) finished = fleet.wait(std::chrono::seconds(1));
  if (!finished->result.problem.empty()) throw Error("{}", finished->result.problem);
  return finished->result.measurements.at(0);
}

}  // namespace hone
