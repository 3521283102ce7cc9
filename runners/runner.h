#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "rpc/link.h"
#include "runners/drift_guard.h"
#include "runners/runner_session.h"

namespace hone {

/// Carries out a job, and returns soon after a stop is requested. It may throw `Error`.
using JobHandler = std::function<rpc::Report(const rpc::Job&, const std::stop_token&)>;

struct RunnerOptions {
  rpc::Device device;
  int64_t cache_bytes = 0;
  std::optional<DriftGuard> drift_guard;
  rpc::Notify log = [](const std::string&) {};
};

/// Serves one device to a tracker for as long as the loop runs. Jobs have a thread of their own, so
/// they never delay a heartbeat.
class Runner {
 public:
  Runner(rpc::EventLoop& loop, const rpc::Address& address, const rpc::Token& token,
         RunnerOptions options, JobHandler handler);
  /// Hands its job back to the tracker. The loop must have stopped for good.
  ~Runner();

 private:
  void start(rpc::Job job);
  void work(const std::stop_token& stop);
  rpc::Report carry_out(const rpc::Job& job, const std::stop_token& stop) const;
  void wait_out_drift(const std::stop_token& stop);

  rpc::EventLoop* loop_;
  RunnerOptions options_;
  JobHandler handler_;
  RunnerSession session_;
  rpc::Link link_;
  bool has_joined_ = false;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<rpc::Job> next_job_;
  std::stop_source job_stop_;
  std::jthread thread_;
};

}  // namespace hone
