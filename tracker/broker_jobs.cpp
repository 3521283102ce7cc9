// The broker's dealings with clients, and the life of a job.
#include <algorithm>
#include <utility>

#include "tracker/broker.h"

#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone {

using namespace rpc;

namespace {

bool is_closed(const ClientStatus& status, uint64_t number) {
  return number < status.next &&
         !std::binary_search(status.open.begin(), status.open.end(), number);
}

}  // namespace

void Broker::handle(Peer from, ClientStatus status) {
  Client& client = clients_.try_emplace(from, Client{now_}).first->second;
  if (status.next < client.status.next) return;  // It is late.
  client.status = std::move(status);
  std::ranges::sort(client.status.open);

  for (auto found = jobs_.lower_bound({from, 0});
       found != jobs_.end() && found->first.client == from;) {
    auto& [id, entry] = *found;
    if (is_closed(client.status, id.number)) {
      withdraw(entry);
      found = jobs_.erase(found);
      continue;
    }
    if (entry.report && now_ - entry.sent_at >= heartbeat_of(lease_)) {
      entry.sent_at = now_;
      handlers_.send(from, *entry.report);
    } else if (entry.runner && is_stopping(id)) {
      handlers_.send(*entry.runner, Stop{.job = id});
    } else if (!entry.report && is_stopping(id)) {
      finish(entry, {.outcome = Outcome::stopped});
    }
    ++found;
  }

  Pulse pulse{.lease = lease_};
  for (const uint64_t number : client.status.open) {
    if (!jobs_.contains({from, number})) pulse.missing.push_back(number);
  }
  if (const auto pool = pools_.find(pool_of(client.status)); pool != pools_.end()) {
    for (const Peer peer : pool->second.runners) {
      const Runner& runner = runners_.at(peer);
      if (!serves(runner)) continue;
      ++pulse.devices;
      if (runner.device.compiler == client.status.compiler) ++pulse.builders;
    }
  }
  handlers_.send(from, pulse);
}

void Broker::handle(Peer from, Job job) {
  const JobId id = job.id;
  const Client& client = clients_.try_emplace(from, Client{now_}).first->second;
  if (id.client != from || is_closed(client.status, id.number) || jobs_.contains(id)) return;
  if (jobs_.size() >= limits::tracker_jobs) {
    return handlers_.send(
        from, Report{.job = id,
                     .outcome = Outcome::refused,
                     .problem = fmt::format("the tracker holds {} jobs, which is its limit",
                                            jobs_.size())});
  }
  PoolId pool = pool_of(job);
  enqueue(jobs_.emplace(id, Entry{std::move(job), std::move(pool)}).first->second);
}

void Broker::drop_client(Peer peer) {
  for (auto found = jobs_.lower_bound({peer, 0});
       found != jobs_.end() && found->first.client == peer;) {
    withdraw(found->second);
    found = jobs_.erase(found);
  }
  for (auto& [id, pool] : pools_) pool.queue.forget(peer);
  clients_.erase(peer);
}

void Broker::enqueue(Entry& entry) {
  Pool& pool = pools_[entry.pool];
  pool.queue.push(entry.job.id, entry.job.priority);
  if (is_stopping(entry.job.id)) return finish(entry, {.outcome = Outcome::stopped});
  dispatch(pool);
  if (!entry.runner) give_up_if_hopeless(entry);
}

void Broker::lease(Entry& entry, Peer peer) {
  Pool& pool = pools_.at(entry.pool);
  pool.queue.erase(entry.job.id, entry.job.priority);
  pool.queue.begin_use(entry.job.id.client);
  pool.idle.erase(peer);
  runners_.at(peer).lease = entry.job.id;
  entry.runner = peer;
  entry.leased_at = entry.sent_at = now_;
}

/// Leaves the job in no state, for the caller to queue or finish, and the runner not yet idle.
void Broker::end_lease(Entry& entry) {
  Runner& runner = runners_.at(std::exchange(entry.runner, std::nullopt).value());
  runner.lease.reset();
  histories_.at(runner.device.name).busy += now_ - entry.leased_at;
  pools_.at(entry.pool).queue.end_use(entry.job.id.client, now_ - entry.leased_at);
}

/// Takes a job out of its queue, or away from its runner.
void Broker::withdraw(Entry& entry) {
  if (entry.runner) {
    runners_.at(*entry.runner).is_astray = true;
    handlers_.send(*entry.runner, Stop{.job = entry.job.id});
    end_lease(entry);
  } else if (!entry.report) {
    pools_.at(entry.pool).queue.erase(entry.job.id, entry.job.priority);
  }
}

void Broker::finish(Entry& entry, Report report) {
  withdraw(entry);
  report.job = entry.job.id;
  handlers_.send(report.job.client, report);
  handlers_.on_finished(entry.job, report);
  ++finished_.at(static_cast<size_t>(report.outcome));
  entry.report = std::move(report);
  entry.sent_at = now_;
  std::string().swap(entry.job.body);  // Assigning would keep its memory.
}

/// A job may wait for a pool that has no devices, but not for one whose devices all cannot run it.
void Broker::give_up_if_hopeless(Entry& entry) {
  bool has_devices = false;
  for (const Peer peer : pools_.at(entry.pool).runners) {
    if (!serves(runners_.at(peer))) continue;
    if (suits(entry, peer)) return;
    has_devices = true;
  }
  if (has_devices && !awaits_larger_device(entry))
    finish(entry, entry.failure.value_or(Report{.outcome = Outcome::no_compiler}));
}

bool Broker::awaits_larger_device(const Entry& entry) const {
  if (!entry.failure || entry.failure->outcome != Outcome::too_large) return false;
  // After a restart, the larger device may not have been heard yet.
  if (now_ - started_at_ <= std::min<Duration>(lease_, brief_absence)) return true;
  return std::ranges::any_of(histories_, [&](const auto& named) {
    const DeviceHistory& history = named.second;
    return history.runners.empty() && !history.drained && !history.is_incompatible() &&
           now_ - history.left_at < brief_absence && pool_of(history.device) == entry.pool &&
           history.device.memory_bytes > entry.outgrown_bytes;
  });
}

void Broker::update_idleness(Peer peer) {
  const Runner& runner = runners_.at(peer);
  Pool& pool = pools_.at(runner.pool);
  if (state_of(runner) == DeviceState::idle) {
    pool.idle.insert(peer);
  } else {
    pool.idle.erase(peer);
  }
}

void Broker::dispatch(Pool& pool) {
  for (auto idle = pool.idle.begin(); idle != pool.idle.end() && pool.queue.size() > 0;) {
    const Peer peer = *idle++;
    const auto job = pool.queue.next([&](const JobId& id) { return suits(jobs_.at(id), peer); });
    if (!job) continue;
    Entry& entry = jobs_.at(*job);
    lease(entry, peer);
    handlers_.send(peer, entry.job);
  }
}

bool Broker::suits(const Entry& entry, Peer peer) const {
  const std::string& compiler = entry.job.compiler;
  return (compiler.empty() || compiler == runners_.at(peer).device.compiler) &&
         !entry.failed_on.contains(peer);
}

bool Broker::is_stopping(const JobId& job) const {
  return job.number < clients_.at(job.client).status.stop_below;
}

/// After a restart, runners may be heard before the clients whose jobs they hold.
bool Broker::may_be_resubmitted(const JobId& job) const {
  if (now_ - started_at_ > lease_ || jobs_.contains(job)) return false;
  const auto client = clients_.find(job.client);
  return client == clients_.end() || !is_closed(client->second.status, job.number);
}

}  // namespace hone
