#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone {

/// The calls of a kernel at one set of sizes. The fields are a `KernelEvent`'s.
struct KernelCalls {
  std::string source;
  std::vector<int64_t> sizes;
  int64_t bytes = 0;
  int64_t weight_bytes = 0;
  int64_t count = 0;
};

/// What a device saw of one kernel in one run of a model.
struct TimedKernel {
  std::string name;
  double ms = 0;  ///< Of all its calls together; the median over the runs.
  std::vector<KernelCalls> calls;
};

}  // namespace hone
