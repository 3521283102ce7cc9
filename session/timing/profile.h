#pragma once

#include <string>
#include <vector>

#include "compiler/backends/space.h"
#include "compiler/kernel/kernel.h"
#include "rpc/timed_kernel.h"
#include "runners/benchmark.h"
#include "runtime/vm/module.h"
#include "session/model/kernel_text.h"
#include "session/timing/roofline.h"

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
  std::vector<KernelShapes> shapes;  ///< At each size that it was called with, in that order.
  std::vector<SourceNodes> sources;  ///< For each call in the program.
};

struct ModelProfile {
  Roofline roofline;
  std::vector<KernelProfile> kernels;  ///< The slowest first.
};

/// Of one call, counted as for a `KernelProfile`.
std::pair<double, double> operations_and_bytes(const Kernel& kernel, const Bindings& sizes);

/// The least that the roofline allows one call, by any algorithm in the space.
std::chrono::duration<double> least_time(const Kernel& kernel, const SpaceOptions& options,
                                         const Roofline& roofline);

/// Sets the times that a device took against the work in each of the module's kernels, and the
/// device's roofline.
ModelProfile profile_of(const Module& module, const std::vector<TimedKernel>& kernels,
                        const Roofline& roofline);

}  // namespace hone
