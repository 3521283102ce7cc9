#include "runtime/devices/cuda/context.h"

#include "runtime/base/out_of_memory.h"

namespace hone::gpu::cuda {
namespace {

void allocate(const auto& call, auto* place, int64_t bytes, auto... flags) {
  const int status = call.unchecked(place, bytes, flags...);
  if (status == error_out_of_memory) throw OutOfMemory(bytes);
  if (status != 0) fail(call.name, status);
}

}  // namespace

const Calls& driver() {
  static const Calls calls = [] {
    load_driver("libcuda.so.1", "install NVIDIA's driver");
    return Calls();
  }();
  return calls;
}

std::string explain(int status) {
  const char* text = nullptr;
  const bool is_known = driver().cuGetErrorString.unchecked(status, &text) == 0;
  return fmt::format("{} (CUDA error {})", is_known ? text : "unknown error", status);
}

void fail(const char* function, int status) {
  throw Error("{} failed: {}", function, explain(status));
}

Current::Current(Handle context)
    : is_pushed_(driver().cuCtxPushCurrent_v2.unchecked(context) == 0) {
  driver().cuThreadExchangeStreamCaptureMode.unchecked(&capture_mode_);
}

Current::~Current() {
  driver().cuThreadExchangeStreamCaptureMode.unchecked(&capture_mode_);
  Handle popped = nullptr;
  if (is_pushed_) driver().cuCtxPopCurrent_v2.unchecked(&popped);
}

std::shared_ptr<void> new_stream(Handle context) {
  Handle stream = nullptr;
  driver().cuStreamCreate(&stream, stream_non_blocking);
  return own(context, stream, driver().cuStreamDestroy_v2.unchecked);
}

std::shared_ptr<void> new_event(Handle context, unsigned flags) {
  Handle event = nullptr;
  driver().cuEventCreate(&event, flags);
  return own(context, event, driver().cuEventDestroy_v2.unchecked);
}

Memory new_memory(Handle context, int64_t bytes) {
  Pointer pointer = 0;
  allocate(driver().cuMemAlloc_v2, &pointer, bytes);
  return {{pointer}, own(context, pointer, driver().cuMemFree_v2.unchecked)};
}

MappedMemory new_pinned_memory(Handle context, int64_t bytes) {
  void* start = nullptr;
  allocate(driver().cuMemHostAlloc, &start, bytes, host_memory_mapped);
  // A 64-bit process shares one address space with its GPUs.
  return {
      {{reinterpret_cast<Pointer>(start)}, own(context, start, driver().cuMemFreeHost.unchecked)},
      static_cast<std::byte*>(start)};
}

}  // namespace hone::gpu::cuda
