#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "rpc/trial.h"
#include "runners/trial/fork_server.h"
#include "runners/trial/sandbox.h"
#include "runners/trial/workbench.h"

namespace hone {

/// A `Workbench` in a sandboxed process of its own. Whatever fails there ends the process, since
/// its memory can no longer be trusted, and the next `select` starts another.
class Worker {
 public:
  /// Call it before starting any thread.
  Worker(int64_t memory_bytes, Processor processor);

  /// Throws `Error` if even a fresh worker cannot set the task up.
  Holdings select(const ContentHash& key, const TrialTask& task, const std::stop_token& stop);

  /// A crash, a hang and a stop come back as failures. After any failure, `select` again.
  Measurement carry_out(const Order& order, const std::string& module, const std::stop_token& stop);

 private:
  /// Ends the process, and says how it had failed.
  Measurement end(const std::stop_token& stop);

  ForkServer server_;
  std::unique_ptr<Channel> channel_;  ///< Null while there is no process.
};

}  // namespace hone
