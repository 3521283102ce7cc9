#include "session/remote/call_modules.h"

#include <utility>

#include "runners/base/this_device.h"
#include "runners/module_calls.h"
#include "runtime/base/error.h"
#include "runtime/base/host_lock.h"
#include "session/base/stop.h"
#include "session/base/text.h"
#include "session/remote/pools.h"

namespace hone {
namespace {

constexpr std::chrono::seconds check_interval{10};

std::optional<rpc::Report> wait_a_while(rpc::Client& client, const std::stop_token& stop) {
  constexpr std::chrono::milliseconds slice{100};
  for (auto left = check_interval / slice; left > 0; --left) {
    throw_if_stopped(stop);
    if (std::optional<rpc::Report> report = client.wait(slice)) return report;
  }
  return std::nullopt;
}

/// Outlasts a restart of the tracker or of a runner, but not a pool that stays deserted.
rpc::Report await_report(rpc::Client& client, const rpc::PoolId& pool, const FleetRequest& fleet) {
  for (bool was_deserted = false;;) {
    if (std::optional<rpc::Report> report = wait_a_while(client, fleet.stop))
      return std::move(*report);
    bool is_deserted = true;
    bool has_queue = false;
    for (const rpc::DeviceStatus& status : ask_for_devices(client, fleet.stop)) {
      // A device that is draining may still be at work on this job.
      if (rpc::pool_of(*status.device) != pool || status.state > rpc::DeviceState::draining)
        continue;
      is_deserted = false;
      has_queue = status.queued > 0;
    }
    if (std::exchange(was_deserted, is_deserted) && is_deserted)
      throw Error("no device serves the pool {} any more", pool.key);
    if ((is_deserted || has_queue) && fleet.notify)
      fleet.notify(fmt::format("jobs are waiting for the pool {}; see `hone devices`", pool.key));
  }
}

}  // namespace

std::vector<rpc::CallResult> call_remotely(const rpc::ModuleJob& job, const FleetRequest& fleet) {
  const std::unique_ptr<rpc::Client> client = connect(fleet);
  FleetRequest wanted = fleet;
  for (const rpc::ModuleCall& call : job.calls)
    wanted.threads = std::max(wanted.threads, call.threads);
  const rpc::PoolId pool = find_pool(*client, wanted, fleet.stop);
  client->watch(pool, "");
  rpc::Job packed = rpc::pack(job);
  packed.priority = fleet.priority;
  client->submit(pool, std::move(packed));
  const rpc::Report report = await_report(*client, pool, fleet);
  if (report.outcome == rpc::Outcome::refused || report.outcome == rpc::Outcome::too_large)
    throw InputError("{} refuses: {}", printable(report.device), report.problem);
  if (report.outcome != rpc::Outcome::done)
    throw Error("{} failed: {}", printable(report.device), report.problem);
  std::vector<rpc::CallResult> results = rpc::unpack_call_results(report);
  if (results.size() != job.calls.size()) throw Error("{} left calls unanswered", report.device);
  return results;
}

std::vector<rpc::CallResult> call_modules(const rpc::ModuleJob& job, const FleetRequest& fleet) {
  if (!fleet.key.empty()) return call_remotely(job, fleet);
  const OnFastestCores pinned(std::ranges::max(job.calls, {}, &rpc::ModuleCall::threads).threads);
  const HostLock lock(HostLock::Purpose::timing, fleet.stop);
  return carry_out(job, fleet.stop);
}

}  // namespace hone
