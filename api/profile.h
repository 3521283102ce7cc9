#pragma once

#include <functional>
#include <string>
#include <vector>

#include "api/roofline.h"
#include "runners/benchmark.h"
#include "runtime/executor.h"

namespace hone {

/// The totals of one kernel over one run of a model.
struct KernelProfile {
  std::string name;
  int64_t calls = 0;
  Milliseconds time{};  ///< The median over the runs.
  double flops = 0;     ///< By its definition, so an algorithm that does fewer can beat the peak.
  int64_t bytes = 0;    ///< Of its inputs and outputs, each counted once in a call.
  /// The time that the roofline allows, by arithmetic or by reading, whichever takes longer.
  Milliseconds bound{};
  bool bound_by_memory = false;
};

struct ModelProfile {
  Roofline roofline;
  std::vector<KernelProfile> kernels;  ///< The slowest first.
};

/// Repeats `call`, which runs a model on `executor`, for about `duration`. Each kernel is timed in
/// its place in the model, with the caches as the ones before it leave them.
ModelProfile profile_call(Executor& executor, const std::function<void()>& call,
                          const Roofline& roofline, Milliseconds duration);

}  // namespace hone
