#include "runners/runner_session.h"

#include <utility>

#include "runtime/base/error.h"

namespace hone {

using namespace rpc;

RunnerSession::RunnerSession(Device device, int64_t cache_bytes, Handlers handlers)
    : status_(first_status(std::move(device))),
      handlers_(std::move(handlers)),
      cache_(cache_bytes) {}

void RunnerSession::receive(Message message, Instant now) {
  if (const auto* pulse = std::get_if<Pulse>(&message)) {
    lease_ = pulse->lease;
    status_.drained = pulse->drained;
  } else if (auto* job = std::get_if<Job>(&message)) {
    if (!job_ && !report_) accept(std::move(*job), now);
  } else if (const auto* order = std::get_if<Stop>(&message)) {
    stop(order->job, now);
  } else if (const auto* release = std::get_if<Release>(&message)) {
    if (report_ && report_->job == release->job) report_.reset();
  } else if (const auto* request = std::get_if<ChunkRequest>(&message)) {
    serve(*request, now);
  } else if (const auto* chunk = std::get_if<Chunk>(&message); chunk != nullptr && fetch_) {
    fetch_->download.take(*chunk, now);
    advance_fetch(now);
  }
}

void RunnerSession::tick(Instant now) {
  if (now - announced_at_ >= heartbeat_of(lease_)) announce(now);
  if (fetch_) advance_fetch(now);
  if (!report_)
    std::erase_if(outputs_,
                  [&](const Output& output) { return now - output.wanted_at > 2 * lease_; });
}

void RunnerSession::announce(Instant now) {
  announced_at_ = now;
  status_.job = report_ ? report_->job : job_.value_or(JobId{});
  handlers_.send(status_);
  if (!report_) return;
  handlers_.send(*report_);
  for (Output& output : outputs_) output.wanted_at = now;
}

void RunnerSession::finish(Report report, Instant now) {
  report.job = std::exchange(job_, std::nullopt).value();
  for (const Attachment& attachment : report.attachments) outputs_.push_back({attachment, now});
  report_ = std::move(report);
  handlers_.send(*report_);
}

void RunnerSession::set_paused(bool paused, Instant now) {
  if (std::exchange(status_.paused, paused) != paused) announce(now);
}

void RunnerSession::accept(Job job, Instant now) {
  job_ = job.id;
  const Device& device = *status_.device;
  // Attachments are held here, and once more in the process that uses them.
  auto needed = static_cast<double>(job.memory_bytes);
  for (const Attachment& attachment : job.attachments)
    needed += 2 * static_cast<double>(attachment.size);
  if (needed > static_cast<double>(device.memory_bytes)) {
    const std::string problem =
        fmt::format("the job needs {:.0f} MiB of memory, and {} has {} MiB", needed / (1 << 20),
                    device.name, device.memory_bytes >> 20);
    return finish({.outcome = Outcome::too_large, .problem = problem}, now);
  }
  for (Attachment& attachment : job.attachments) attachment.bytes = cache_.find(attachment.hash);
  Download download(job.id.client, job.attachments, now);
  fetch_ = {std::move(job), std::move(download)};
  advance_fetch(now);
}

void RunnerSession::advance_fetch(Instant now) {
  for (const ChunkRequest& request : fetch_->download.requests(now, lease_ / 2))
    handlers_.send(request);
  if (!fetch_->download.is_done()) return;
  Job job = std::move(fetch_->job);
  job.attachments = fetch_->download.attachments();
  fetch_.reset();
  for (const Attachment& attachment : job.attachments) cache_.keep(attachment);
  handlers_.start(std::move(job));
}

void RunnerSession::stop(const JobId& job, Instant now) {
  if (job_ != job) return;
  if (!fetch_) return handlers_.stop();
  fetch_.reset();
  finish({.outcome = Outcome::stopped}, now);
}

void RunnerSession::serve(const ChunkRequest& request, Instant now) {
  const Bytes* found = nullptr;
  for (Output& output : outputs_) {
    output.wanted_at = now;  // The client will come to the others.
    if (output.attachment.hash == request.hash) found = &output.attachment.bytes;
  }
  if (found != nullptr) handlers_.send(chunk_of(*found, request));
}

}  // namespace hone
