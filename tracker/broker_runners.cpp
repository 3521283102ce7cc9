// The broker's dealings with runners.
#include <fmt/core.h>

#include <algorithm>

#include "rpc/wire.h"
#include "tracker/admission.h"
#include "tracker/broker.h"

namespace hone {

using namespace rpc;

void Broker::handle(Peer from, const RunnerStatus& status, const Origin& origin) {
  if (!runners_.contains(from)) enrol(from, status, origin);
  if (!runners_.contains(from)) return;
  Runner& runner = runners_.at(from);
  part_twins(from);
  DeviceHistory& history = histories_.at(runner.device.name);
  history.origin = runner.origin = origin;
  history.protocol = protocol_version;
  if (status.paused && !runner.paused) {
    handlers_.log(fmt::format("{} pauses, because its speed has changed", runner.device.name));
  }
  runner.paused = status.paused;
  handlers_.send(from, Pulse{.lease = lease_, .drained = history.drained});
  reconcile(from, status.job == JobId{} ? std::nullopt : std::optional(status.job));
  update_idleness(from);
  dispatch(pools_.at(runner.pool));
}

void Broker::enrol(Peer peer, const RunnerStatus& status, const Origin& origin) {
  const Device& device = *status.device;
  const PoolId served = pool_of(device);
  if (const auto nameless = histories_.find(origin.name());
      nameless != histories_.end() && nameless->second.runners.empty() &&
      nameless->second.is_incompatible() && nameless->second.device.target.empty())
    histories_.erase(nameless);
  const std::string name = unique_name(device, origin);
  if (!has_room(name, origin)) {
    return handlers_.send(
        peer,
        Goodbye{.reason = fmt::format("the credential of {} has {} devices, which is its limit",
                                      origin.credential, most_devices_of_a_board)});
  }
  handlers_.log(fmt::format(
      "{} joins {}{}", name, device.key,
      name == valid_utf8(device.name) ? "" : "; another runner has its name, so give it a --name"));
  for (const auto& [id, pool] : pools_) {
    if (id.key != device.key || id == served || pool.runners.empty()) continue;
    handlers_.log(fmt::format(
        "{} is unlike {}, so their timings will be kept apart; give it a key of its own", name,
        runners_.at(*pool.runners.begin()).device.name));
  }
  pools_[served].runners.insert(peer);
  runners_[peer] = Runner{device, served, origin, now_, now_};
  const bool is_new = !histories_.contains(name);
  DeviceHistory& history = take_name(peer, name);
  if (is_new) history.drained = status.drained;
}

bool Broker::is_for_own_job(Peer peer, const ChunkRequest& request) const {
  const auto runner = runners_.find(peer);
  if (runner == runners_.end() || !runner->second.lease) return false;
  const Job& job = jobs_.at(*runner->second.lease).job;
  return request.peer == job.id.client &&
         std::ranges::count(job.attachments, request.hash, &Attachment::hash) > 0;
}

/// Compares the job that a runner says it holds with the one that it should.
void Broker::reconcile(Peer peer, const std::optional<JobId>& held) {
  Runner& runner = runners_.at(peer);
  if (const auto found = held ? jobs_.find(*held) : jobs_.end();
      found != jobs_.end() && !runner.lease) {
    Entry& entry = found->second;
    const bool is_queued = !entry.runner && !entry.report;
    if (is_queued && entry.pool == runner.pool && suits(entry, peer)) lease(entry, peer);
  }
  runner.is_astray = held && held != runner.lease;
  if (held && (runner.is_astray ? !may_be_resubmitted(*held) : is_stopping(*held))) {
    handlers_.send(peer, Stop{.job = *held});
  }
  if (held || !runner.lease) return;
  if (Entry& entry = jobs_.at(*runner.lease); now_ - entry.sent_at >= heartbeat_of(lease_)) {
    entry.sent_at = now_;
    handlers_.send(peer, entry.job);
  }
}

void Broker::handle(Peer from, Report report) {
  // In either case the runner will say it again.
  if (!runners_.contains(from) || may_be_resubmitted(report.job)) return;
  Runner& runner = runners_.at(from);
  handlers_.send(from, Release{.job = report.job});
  runner.is_astray = false;
  report.runner = from;
  report.device = runner.device.name;

  if (const auto found = jobs_.find(report.job); found != jobs_.end()) {
    Entry& entry = found->second;
    // A result is good whoever holds the lease by now, if the token vouches for its sender. Any
    // other word counts only from the holder.
    const bool is_result = report.outcome == Outcome::done && entry.pool == runner.pool &&
                           runner.origin.credential.empty();
    if (!entry.report && (is_result || entry.runner == from)) judge(entry, std::move(report));
  }
  update_idleness(from);
  dispatch(pools_.at(runner.pool));
}

void Broker::judge(Entry& entry, Report report) {
  if (entry.runner == report.runner) end_lease(entry);
  DeviceHistory& history = histories_.at(report.device);
  switch (report.outcome) {
    case Outcome::done:
      history.note_success();
      for (const std::string& name : entry.suspects) {
        const auto suspect = histories_.find(name);
        if (name == report.device || suspect == histories_.end() || !suspect->second.strike(now_))
          continue;
        handlers_.log(
            fmt::format("{} is quarantined: it keeps failing jobs that others finish", name));
        for (const auto& [peer, runner] : runners_) update_idleness(peer);
      }
      return finish(entry, std::move(report));
    case Outcome::stopped:
      if (is_stopping(report.job)) return finish(entry, std::move(report));
      break;
    case Outcome::failed:
      ++history.failures;
      entry.suspects.insert(report.device);
      // A second device has failed too, so the job is at fault.
      if (entry.failure && entry.failure->outcome == Outcome::failed)
        return finish(entry, std::move(report));
      [[fallthrough]];
    case Outcome::refused:
    case Outcome::too_large:
      if (report.outcome == Outcome::too_large)
        entry.outgrown_bytes = std::max(entry.outgrown_bytes, history.device.memory_bytes);
      entry.failed_on.insert(report.runner);
      entry.failure = std::move(report);
      break;
    default:
      break;
  }
  enqueue(entry);
}

void Broker::drop_runner(Peer peer, bool fell_silent) {
  const Device device = runners_.at(peer).device;
  const std::optional<JobId> job = runners_.at(peer).lease;
  DeviceHistory& history = histories_.at(device.name);
  handlers_.log(fmt::format("{} {}", device.name, fell_silent ? "has fallen silent" : "leaves"));
  if (job) end_lease(jobs_.at(*job));
  Pool& pool = pools_.at(pool_of(device));
  pool.runners.erase(peer);
  pool.idle.erase(peer);
  history.heard_at = std::max(history.heard_at, std::optional(runners_.at(peer).heard_at));
  runners_.erase(peer);

  history.left_at = now_;
  if (job && fell_silent) ++history.failures;
  history.left_in_good_standing =
      !fell_silent && !history.drained && history.strikes == 0 && !history.is_incompatible();
  std::erase(history.runners, peer);
  if (!job) return;

  Entry& entry = jobs_.at(*job);
  if (fell_silent) entry.suspects.insert(device.name);
  if (!fell_silent || ++entry.losses < most_losses) return enqueue(entry);
  finish(entry, {.outcome = Outcome::lost,
                 .problem = fmt::format("{} runners fell silent with this job, the last on {}",
                                        entry.losses, device.name),
                 .device = device.name});
}

void Broker::expel(const std::string& credential, Instant now) {
  tick(now);
  std::vector<Peer> expelled;
  for (const auto& [peer, runner] : runners_) {
    if (runner.origin.credential != credential) continue;
    expelled.push_back(peer);
    pools_.at(runner.pool).idle.erase(peer);  // Or it might be given another's job.
  }
  for (const Peer peer : expelled) {
    handlers_.send(peer, Goodbye{.reason = std::string(revoked_reason)});
    drop_runner(peer, false);
  }
}

bool Broker::serves(const Runner& runner) const {
  const DeviceHistory& history = histories_.at(runner.device.name);
  return !history.drained && !history.is_quarantined(now_);
}

DeviceState Broker::state_of(const Runner& runner) const {
  const DeviceHistory& history = histories_.at(runner.device.name);
  const bool is_busy = runner.lease || runner.is_astray;
  if (history.drained) return is_busy ? DeviceState::draining : DeviceState::drained;
  if (history.is_quarantined(now_)) return DeviceState::quarantined;
  if (is_busy) return DeviceState::busy;
  return runner.paused ? DeviceState::paused : DeviceState::idle;
}

}  // namespace hone
