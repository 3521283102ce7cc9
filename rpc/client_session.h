#pragma once

#include <functional>
#include <map>

#include "rpc/download.h"

namespace hone::rpc {

/// A client's side of the protocol. It does no I/O: it is given messages and the time.
class ClientSession {
 public:
  struct Handlers {
    std::function<void(const Message&)> send;
    /// Is called exactly once for each job, with the attachments fetched.
    std::function<void(Report)> deliver;
  };

  ClientSession(Peer self, Handlers handlers) : self_(self), handlers_(std::move(handlers)) {}

  /// Pulses will count this pool's devices, and those that have this compiler.
  void watch(PoolId pool, std::string compiler, Instant now);

  /// Numbers must rise from job to job. The session fills in the rest of the id.
  void submit(Job job);
  /// Asks for all jobs so far to end early.
  void stop_jobs(Instant now);

  void receive(Message message, Instant now);
  void tick(Instant now);
  /// Tells the tracker where it stands, without waiting for the heartbeat.
  void announce(Instant now);

 private:
  struct Arrival {
    Report report;
    Download download;
  };

  void finish(Report report, Instant now);
  void serve(const ChunkRequest& request) const;
  void advance_downloads(Instant now);

  Peer self_;
  Handlers handlers_;
  ClientStatus status_;
  Duration lease_ = default_lease;
  Instant announced_at_;
  std::map<uint64_t, Job> open_;
  std::vector<Arrival> arrivals_;
};

}  // namespace hone::rpc
