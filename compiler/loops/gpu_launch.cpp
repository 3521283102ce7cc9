#include "compiler/loops/gpu_launch.h"

#include "compiler/kernel/polynomial.h"
#include "compiler/loops/edit_loops.h"
#include "runtime/target/target.h"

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

std::vector<int64_t> shared_offsets(const ThreadBlock& block) {
  std::vector<int64_t> offsets{0};
  for (const Buffer& shared : block.shared) {
    offsets.back() = ceil_div(offsets.back(), shared.alignment) * shared.alignment;
    offsets.push_back(offsets.back() + shared_elements(shared) * byte_size(shared.dtype));
  }
  return offsets;
}

int64_t dynamic_shared_bytes(const ThreadBlock& block) {
  const int64_t bytes = shared_offsets(block).back();
  return bytes > Gpu::most_static_shared_bytes ? bytes : 0;
}

}  // namespace hone::gpu
