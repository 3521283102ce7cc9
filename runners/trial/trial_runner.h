#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "rpc/trial.h"
#include "runners/base/this_device.h"
#include "runners/trial/sandbox.h"
#include "runtime/base/error.h"

namespace hone {

/// Returns the bytes of the trial module for one schedule, given as text. It is called from several
/// threads at once.
using TrialBuilder = std::function<std::string(const TrialTask& task, const std::string& schedule)>;

/// From a builder, when the failure says nothing about the candidate.
class BuildInterrupted : public Error {
 public:
  using Error::Error;
};

inline const char* reference_name(const TrialTask& task) {
  return task.is_foreign ? "the reference" : "the plain schedule";
}

/// Builds, checks and times candidates on this machine. Generated code runs in a worker process,
/// which is replaced after a crash, a hang or a wrong result.
class TrialRunner {
 public:
  /// Forks the server that workers come from, so call it before the process starts any thread, and
  /// after it has chosen its cores. The server and its worker end with this object or this process.
  /// Without a `builder`, batches must carry their modules. A trial that needs more than
  /// `memory_bytes` fails.
  explicit TrialRunner(TrialBuilder builder = {}, int64_t memory_bytes = usable_memory(),
                       Sandbox sandbox = Sandbox::strict);
  ~TrialRunner();

  /// Blocks until the batch is done, or until a moment after `stop` is requested; the unfinished
  /// trials are then interrupted. Call it from any thread, one at a time.
  BatchResult run(const TrialBatch& batch, const std::stop_token& stop = {});

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
