#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "rpc/trial.h"
#include "runners/trial/fork_server.h"
#include "runners/trial/sandbox.h"
#include "runners/trial/workbench.h"

namespace hone {

/// For a process whose threads are not Hone's to control. From then on, a `Worker` runs `program`
/// in place of forking this process, and may be made at any time.
void start_workers_from(std::filesystem::path program);

/// Whether `start_workers_from` has been called.
bool spawns_workers();

/// All that that program does.
[[noreturn]] void serve_workers();

/// A `Workbench` in a sandboxed process of its own. Whatever fails there ends the process, since
/// its memory can no longer be trusted, and the next `select` starts another.
class Worker {
 public:
  /// Call it before starting any thread.
  Worker(int64_t memory_bytes, Sandbox sandbox);

  /// Throws `Error` if even a fresh worker cannot set the task up.
  Holdings select(const ContentHash& key, const TrialTask& task, const std::stop_token& stop);

  /// A crash, a hang and a stop come back as failures. After any failure, `select` again.
  Measurement carry_out(const Order& order, const std::string& module, const std::stop_token& stop);

 private:
  /// Ends the process, and says how it had failed.
  Measurement end(const std::stop_token& stop);

  int64_t memory_bytes_;
  Sandbox sandbox_;
  ForkServer server_;
  std::unique_ptr<Channel> channel_;  ///< Null while there is no process.
};

}  // namespace hone
