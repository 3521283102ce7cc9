#include "compiler/loops/gpu_launch.h"

#include "compiler/kernel/polynomial.h"
#include "compiler/loops/edit_loops.h"

namespace hone::gpu {

std::string entry_name(const std::string& symbol, size_t launch) {
  return symbol + "_" + std::to_string(launch);
}

std::vector<Parameter> parameters_of(const LoopKernel& kernel, const Phase& launch) {
  const std::map<std::string, bool> used = buffers_used(launch.body);
  std::vector<Parameter> parameters;
  for (size_t i = 0; i < kernel.buffers.size(); ++i) {
    const auto use = used.find(kernel.buffers[i].name);
    if (use != used.end()) parameters.push_back({i, use->second});
  }
  return parameters;
}

int64_t shared_elements(const Buffer& shared) {
  const int64_t lanes = widest_vector_bytes / byte_size(shared.dtype);
  return ceil_div(shared.elements->integer, lanes) * lanes;
}

}  // namespace hone::gpu
