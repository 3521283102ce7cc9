#pragma once

#include <functional>
#include <optional>

#include "rpc/download.h"
#include "runners/attachment_cache.h"

namespace hone {

/// A runner's side of the protocol. It does no I/O: it is given messages and the time. It holds one
/// job at a time, from fetching its attachments until the tracker has its report.
class RunnerSession {
 public:
  struct Handlers {
    std::function<void(const rpc::Message&)> send;
    /// Starts the job, which has its attachments, without waiting. `finish` must follow.
    std::function<void(rpc::Job)> start;
    /// Makes the running job finish early.
    std::function<void()> stop;
  };

  RunnerSession(rpc::Device device, int64_t cache_bytes, Handlers handlers);

  void receive(rpc::Message message, rpc::Instant now);
  void tick(rpc::Instant now);
  /// Tells the tracker where it stands, without waiting for the heartbeat.
  void announce(rpc::Instant now);

  void finish(rpc::Report report, rpc::Instant now);
  /// A paused runner is given no jobs.
  void set_paused(bool paused, rpc::Instant now);

 private:
  struct Fetch {
    rpc::Job job;
    rpc::Download download;
  };
  struct Output {
    rpc::Attachment attachment;
    rpc::Instant wanted_at;
  };

  void accept(rpc::Job job, rpc::Instant now);
  void advance_fetch(rpc::Instant now);
  void stop(const rpc::JobId& job, rpc::Instant now);
  void serve(const rpc::ChunkRequest& request, rpc::Instant now);

  rpc::RunnerStatus status_;
  std::optional<rpc::JobId> job_;  ///< That it is fetching or running.
  Handlers handlers_;
  AttachmentCache cache_;
  rpc::Duration lease_ = rpc::default_lease;
  rpc::Instant announced_at_;
  std::optional<Fetch> fetch_;
  std::optional<rpc::Report> report_;
  std::vector<Output> outputs_;  ///< Kept while their client may still fetch them.
};

}  // namespace hone
