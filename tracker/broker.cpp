#include "tracker/broker.h"

#include <algorithm>
#include <utility>

#include "runtime/base/error.h"

namespace hone {

using namespace rpc;

Broker::Broker(Duration lease, Instant now, Handlers handlers)
    : lease_(lease), started_at_(now), now_(now), swept_at_(now), handlers_(std::move(handlers)) {}

void Broker::receive(Peer from, Message message, Instant now, const Origin& origin) {
  tick(now);
  const bool has_token = origin.credential.empty();
  if (const auto runner = runners_.find(from); runner != runners_.end())
    runner->second.heard_at = now;
  if (const auto client = clients_.find(from); client != clients_.end())
    client->second.heard_at = now;

  if (const auto* runner_status = std::get_if<RunnerStatus>(&message)) {
    handle(from, *runner_status, origin);
  } else if (auto* report = std::get_if<Report>(&message)) {
    handle(from, std::move(*report));
  } else if (auto* client_status = std::get_if<ClientStatus>(&message)) {
    handle(from, std::move(*client_status));
  } else if (auto* job = std::get_if<Job>(&message)) {
    handle(from, std::move(*job));
  } else if (const auto* query = std::get_if<Query>(&message)) {
    answer(from, *query);
  } else if (auto* request = std::get_if<ChunkRequest>(&message)) {
    if (has_token || is_for_own_job(from, *request))
      handlers_.send(std::exchange(request->peer, from), message);
  } else if (auto* chunk = std::get_if<Chunk>(&message)) {
    if (has_token || clients_.contains(chunk->peer))
      handlers_.send(std::exchange(chunk->peer, from), message);
  } else if (std::holds_alternative<Goodbye>(message)) {
    if (runners_.contains(from)) drop_runner(from, false);
    if (clients_.contains(from)) drop_client(from);
  }
}

void Broker::tick(Instant now) {
  // While the tracker itself was suspended, it could hear no one.
  if (now - std::exchange(now_, now) > lease_ / 2) {
    for (auto& [peer, runner] : runners_) runner.heard_at = now;
    for (auto& [peer, client] : clients_) client.heard_at = now;
  }
  if (now - swept_at_ < heartbeat_of(lease_) / 4) return;
  swept_at_ = now;
  expire();
  // Quarantines end, and the last suitable device may have gone.
  for (const auto& [peer, runner] : runners_) update_idleness(peer);
  for (auto& [id, pool] : pools_) {
    dispatch(pool);
    for (const JobId& job : pool.queue.jobs()) give_up_if_hopeless(jobs_.at(job));
  }
  std::erase_if(pools_, [](const auto& pool) {
    return pool.second.runners.empty() && !pool.second.queue.has_clients();
  });
  std::erase_if(histories_, [&](const auto& named) {
    const DeviceHistory& history = named.second;
    return history.runners.empty() && !history.drained &&
           now - history.left_at >
               (history.left_in_good_standing ? brief_absence : std::chrono::hours(24));
  });
}

void Broker::expire() {
  const auto silent_among = [&](const auto& peers) {
    std::vector<Peer> silent;
    for (const auto& [peer, state] : peers) {
      // A heartbeat short of the lease leaves time to stop its jobs within it.
      if (now_ - state.heard_at > lease_ - heartbeat_of(lease_)) silent.push_back(peer);
    }
    return silent;
  };
  for (const Peer peer : silent_among(clients_)) drop_client(peer);
  for (const Peer peer : silent_among(runners_)) drop_runner(peer, true);
}

void Broker::check_invariants() const {
  std::set<JobId> queued;
  for (const auto& [id, pool] : pools_) {
    const std::vector<JobId> waiting = pool.queue.jobs();
    HONE_CHECK(waiting.size() == pool.queue.size());
    for (const JobId& job : waiting) {
      HONE_CHECK(jobs_.at(job).pool == id && queued.insert(job).second);
      for (const Peer peer : pool.idle) HONE_CHECK(!suits(jobs_.at(job), peer));
    }
    for (const Peer peer : pool.idle)
      HONE_CHECK(pool.runners.contains(peer) && !runners_.at(peer).lease);
    for (const Peer peer : pool.runners) HONE_CHECK(runners_.at(peer).pool == id);
  }
  for (const auto& [id, entry] : jobs_) {
    HONE_CHECK(clients_.contains(id.client));
    const int states =
        int{queued.contains(id)} + int{entry.runner.has_value()} + int{entry.report.has_value()};
    HONE_CHECK(states == 1);
    HONE_CHECK(!entry.runner || runners_.at(*entry.runner).lease == id);
  }
  for (const auto& [peer, runner] : runners_) {
    HONE_CHECK(!runner.lease || jobs_.at(*runner.lease).runner == peer);
    HONE_CHECK(std::ranges::count(histories_.at(runner.device.name).runners, peer) == 1);
  }
  for (const auto& [name, history] : histories_) {
    for (const Peer peer : history.runners) HONE_CHECK(runners_.at(peer).device.name == name);
  }
}

}  // namespace hone
