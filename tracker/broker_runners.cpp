// The broker's dealings with runners.
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "tracker/broker.h"

namespace hone {

using namespace rpc;

void Broker::handle(Peer from, const RunnerStatus& status) {
  Runner& runner = runners_.contains(from) ? runners_.at(from) : enrol(from, status);
  if (status.paused && !runner.paused) {
    handlers_.log(fmt::format("{} pauses, because its speed has changed", runner.device.name));
  }
  runner.paused = status.paused;
  handlers_.send(from,
                 Pulse{.lease = lease_, .drained = histories_.at(runner.device.name).drained});
  reconcile(from, status.job == JobId{} ? std::nullopt : std::optional(status.job));
  update_idleness(from);
  dispatch(pools_.at(runner.pool));
}

Broker::Runner& Broker::enrol(Peer peer, const RunnerStatus& status) {
  Device device = *status.device;
  const PoolId served = pool_of(device);
  device.name = unique_name(device);
  handlers_.log(fmt::format("{} joins {}{}", device.name, device.key,
                            device.name == status.device->name
                                ? ""
                                : "; another runner has its name, so give it a --name"));
  for (const auto& [id, pool] : pools_) {
    if (id.key != device.key || id == served || pool.runners.empty()) continue;
    handlers_.log(fmt::format(
        "{} is unlike {}, so their timings will be kept apart; give it a key of its own",
        device.name, runners_.at(*pool.runners.begin()).device.name));
  }
  const auto [history, is_new] = histories_.try_emplace(device.name);
  if (is_new) history->second.drained = status.drained;
  history->second.device = device;
  ++history->second.runners;
  pools_[served].runners.insert(peer);
  return runners_[peer] = Runner{device, served, now_};
}

/// Boards that were flashed from one image share a host name, and so do the runners of one machine.
/// The first to come keeps it.
std::string Broker::unique_name(const Device& device) const {
  const auto set_apart = [&](const std::string& name, uint64_t mark, const auto& is_another) {
    const std::string marked = fmt::format("{}.{:06x}", name, mark >> 40);
    const auto holder = histories_.find(name);
    const bool is_taken = holder != histories_.end() && is_another(holder->second);
    return is_taken || histories_.contains(marked) ? marked : name;
  };
  const auto is_elsewhere = [&](const DeviceHistory& holder) {
    return holder.device.machine != device.machine;
  };
  // A runner that returns with other flags is still the same device.
  const auto runs_beside = [&](const DeviceHistory& holder) {
    return holder.runners > 0 && holder.device.instance != device.instance;
  };
  return set_apart(set_apart(device.name, device.machine, is_elsewhere), device.instance,
                   runs_beside);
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
    // A result is good whoever holds the lease by now. Any other word counts only from the holder.
    const bool is_result = report.outcome == Outcome::done && entry.pool == runner.pool;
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
  handlers_.log(fmt::format("{} {}", device.name, fell_silent ? "has fallen silent" : "leaves"));
  if (job) end_lease(jobs_.at(*job));
  Pool& pool = pools_.at(pool_of(device));
  pool.runners.erase(peer);
  pool.idle.erase(peer);
  runners_.erase(peer);

  DeviceHistory& history = histories_.at(device.name);
  history.left_at = now_;
  if (job && fell_silent) ++history.failures;
  history.left_in_good_standing = !fell_silent && !history.drained && history.strikes == 0;
  --history.runners;
  if (!job) return;

  Entry& entry = jobs_.at(*job);
  if (fell_silent) entry.suspects.insert(device.name);
  if (!fell_silent || ++entry.losses < most_losses) return enqueue(entry);
  finish(entry, {.outcome = Outcome::lost,
                 .problem = fmt::format("{} runners fell silent with this job, the last on {}",
                                        entry.losses, device.name),
                 .device = device.name});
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

std::vector<DeviceStatus> Broker::devices() const {
  std::vector<DeviceStatus> devices;
  const auto add = [&](const Device& device, DeviceState state) {
    const DeviceHistory& history = histories_.at(device.name);
    const auto pool = pools_.find(pool_of(device));
    DeviceStatus& status = devices.emplace_back();
    status.device = std::make_unique<Device>(device);
    status.state = state;
    status.jobs = history.jobs;
    status.failures = history.failures;
    status.queued = pool == pools_.end() ? 0 : std::ssize(pool->second.queue);
  };
  for (const auto& [peer, runner] : runners_) add(runner.device, state_of(runner));
  for (const auto& [name, history] : histories_) {
    if (history.runners == 0 && !history.left_in_good_standing)
      add(history.device, DeviceState::lost);
  }
  std::sort(devices.begin(), devices.end(), [](const DeviceStatus& a, const DeviceStatus& b) {
    return std::tie(a.device->key, a.device->name) < std::tie(b.device->key, b.device->name);
  });
  return devices;
}

std::vector<SavedDevice> Broker::saved_devices() const {
  std::vector<SavedDevice> devices;
  for (const auto& [name, history] : histories_) devices.push_back(history.saved(now_));
  return devices;
}

void Broker::restore(const std::vector<SavedDevice>& devices) {
  for (const SavedDevice& saved : devices)
    histories_[saved.device.name] = DeviceHistory::restored(saved, now_);
}

void Broker::answer(Peer from, const Query& query) {
  if (query.topic != Topic::devices) {
    const auto history = histories_.find(query.text);
    if (history == histories_.end()) {
      return handlers_.send(from,
                            Answer{.number = query.number,
                                   .problem = fmt::format("no device is named {}", query.text)});
    }
    if (query.topic == Topic::drain) {
      history->second.drained = true;
      history->second.left_in_good_standing = false;
    } else {
      history->second.resume();
    }
    for (const auto& [peer, runner] : runners_) update_idleness(peer);
    for (auto& [id, pool] : pools_) dispatch(pool);
  }
  handlers_.send(from, Answer{.number = query.number, .devices = devices()});
}

}  // namespace hone
