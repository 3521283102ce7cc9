#include "rpc/client_session.h"

#include <utility>

#include "runtime/base/error.h"

namespace hone::rpc {

void ClientSession::watch(PoolId pool, std::string compiler, Instant now) {
  status_.key = std::move(pool.key);
  status_.target = std::move(pool.target);
  status_.compiler = std::move(compiler);
  announce(now);
}

void ClientSession::submit(Job job) {
  const uint64_t number = job.id.number;
  HONE_CHECK(number >= status_.next);
  status_.next = number + 1;
  job.id.client = self_;
  handlers_.send(job);
  open_.emplace(number, std::move(job));
}

void ClientSession::stop_jobs(Instant now) {
  status_.stop_below = status_.next;
  announce(now);
}

void ClientSession::receive(Message message, Instant now) {
  if (const auto* pulse = std::get_if<Pulse>(&message)) {
    lease_ = pulse->lease;
    for (const uint64_t number : pulse->missing) {
      if (const auto job = open_.find(number); job != open_.end()) handlers_.send(job->second);
    }
  } else if (auto* report = std::get_if<Report>(&message)) {
    finish(std::move(*report), now);
  } else if (const auto* request = std::get_if<ChunkRequest>(&message)) {
    serve(*request);
  } else if (const auto* chunk = std::get_if<Chunk>(&message)) {
    for (Arrival& arrival : arrivals_) arrival.download.take(*chunk, now);
    advance_downloads(now);
  }
}

void ClientSession::tick(Instant now) {
  if (now - announced_at_ >= heartbeat_of(lease_)) announce(now);
  advance_downloads(now);
}

void ClientSession::announce(Instant now) {
  announced_at_ = now;
  status_.open.clear();
  for (const auto& [number, job] : open_) status_.open.push_back(number);
  handlers_.send(status_);
}

void ClientSession::finish(Report report, Instant now) {
  if (report.job.client != self_ || open_.erase(report.job.number) == 0) return;
  Download download(report.runner, std::move(report.attachments), now);
  arrivals_.push_back({std::move(report), std::move(download)});
  advance_downloads(now);
}

void ClientSession::serve(const ChunkRequest& request) const {
  for (const auto& [number, job] : open_) {
    for (const Attachment& attachment : job.attachments) {
      if (attachment.hash == request.hash)
        return handlers_.send(chunk_of(attachment.bytes, request));
    }
  }
}

void ClientSession::advance_downloads(Instant now) {
  for (Arrival& arrival : std::exchange(arrivals_, {})) {
    Report& report = arrival.report;
    if (arrival.download.is_done()) {
      report.attachments = arrival.download.attachments();
      handlers_.deliver(std::move(report));
    } else if (now - arrival.download.last_progress() > 2 * lease_) {
      handlers_.deliver(
          {.job = report.job,
           .outcome = Outcome::lost,
           .problem = fmt::format("{} fell silent while it sent the results", report.device),
           .runner = report.runner,
           .device = report.device});
    } else {
      for (const ChunkRequest& request : arrival.download.requests(now, lease_ / 2))
        handlers_.send(request);
      arrivals_.push_back(std::move(arrival));
    }
  }
}

}  // namespace hone::rpc
