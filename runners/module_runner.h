#pragma once

#include <stop_token>

#include "rpc/messages.h"
#include "runners/trial/fork_server.h"

namespace hone {

/// Runs and times whole modules, each job in a fresh, sandboxed process.
class ModuleRunner {
 public:
  /// Call it before starting any thread.
  ModuleRunner();

  /// A module or an input that does not fit is reported as refused.
  rpc::Report run(const rpc::Job& job, const std::stop_token& stop);

 private:
  ForkServer server_;
};

}  // namespace hone
