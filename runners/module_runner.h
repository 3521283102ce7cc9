#pragma once

#include <stop_token>

#include "rpc/messages.h"
#include "runners/trial/fork_server.h"
#include "runners/trial/sandbox.h"

namespace hone {

/// Runs and times whole modules, each job in a fresh, sandboxed process.
class ModuleRunner {
 public:
  /// Call it before starting any thread.
  explicit ModuleRunner(int64_t memory_bytes, Sandbox sandbox = Sandbox::strict);

  /// A module or an input that does not fit is reported as refused. What a module allocates
  /// may depend on its data, so it is found too large only by running into the limit.
  rpc::Report run(const rpc::Job& job, const std::stop_token& stop);

 private:
  ForkServer server_;
};

}  // namespace hone
