#pragma once

#include <vector>

#include "rpc/generation.h"
#include "rpc/messages.h"
#include "rpc/timed_kernel.h"
#include "runtime/base/tensor.h"

/// Calls of whole modules as jobs and reports. Unpacking verifies, and throws `Error`.
namespace hone::rpc {

/// A call of a module's "main".
struct ModuleCall {
  Attachment module;
  int threads = 1;
  std::vector<Tensor> inputs;  ///< With none, the runner makes random ones.
  /// If there is one, it is timed on tokens of the runner's. In a job that is not timed, the input
  /// is a prompt, and the output is the `new_tokens` that follow it.
  Generation generation;
};

struct ModuleJob {
  std::vector<ModuleCall> calls;  ///< All have a generation, or none.
  /// If positive, the calls are timed in alternation. Otherwise each runs once, for its outputs.
  double time_each_ms = 0;
  bool profile = false;   ///< Each kernel is timed too.
  bool counters = false;  ///< The device's meters are read too, apart from the timing.
  int most_rounds = 0;    ///< Of alternation; 0 for the usual number.
};

using CallTimes = wire::CallTimesT;

struct CallResult {
  std::vector<Tensor> outputs;
  CallTimes times;
};

/// Sets the kind, the body and the attachments.
Job pack(const ModuleJob& modules);
ModuleJob unpack_module_job(const Job& job);

Report pack(const std::vector<CallResult>& results);
std::vector<CallResult> unpack_call_results(const Report& report);

}  // namespace hone::rpc
