#pragma once

#include <memory>
#include <string>

#include "runtime/devices/cuda/cuda_calls.h"
#include "runtime/devices/gpu/device.h"
#include "runtime/devices/gpu/driver.h"

/// NVIDIA's driver, and owners for what a context holds.
namespace hone::gpu::cuda {

std::string explain(int status);
[[noreturn]] void fail(const char* function, int status);

#define HONE_DECLARE(name, ...) DriverCall<fail, int(__VA_ARGS__)> name{#name};
struct Calls {
  HONE_CUDA_CALLS(HONE_DECLARE)
};
struct Cuda12Calls {
  HONE_CUDA_12_CALLS(HONE_DECLARE)
};
#undef HONE_DECLARE

/// Loads the driver if need be.
const Calls& driver();

/// Makes a context the thread's current one, then gives the embedding program its own back.
/// Meanwhile the thread may allocate and query even though the program is capturing a stream.
class Current {
 public:
  /// It does not throw, so destructors can use it. If it fails, so does the next call.
  explicit Current(Handle context);
  ~Current();
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

 private:
  bool is_pushed_;
  int capture_mode_ = capture_relaxed;
};

/// Owns something of the context's, which `destroy` lets go of.
template <typename Resource>
std::shared_ptr<void> own(Handle context, Resource resource, int (*destroy)(Resource)) {
  return {reinterpret_cast<void*>(resource), [=](void*) {
            const Current current(context);
            destroy(resource);
          }};
}

// The context must be current for these. The last two throw `OutOfMemory`.
std::shared_ptr<void> new_stream(Handle context);
std::shared_ptr<void> new_event(Handle context, unsigned flags);
Memory new_memory(Handle context, int64_t bytes);
MappedMemory new_pinned_memory(Handle context, int64_t bytes);

}  // namespace hone::gpu::cuda
