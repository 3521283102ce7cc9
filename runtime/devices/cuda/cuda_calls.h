#pragma once

#include <cstddef>
#include <cstdint>

/// The part of the CUDA driver API that Hone uses; all of it is in CUDA 11.4. Where the toolkit is
/// installed, a test compares it with cuda.h.
namespace hone::gpu::cuda {

using Handle = void*;
using Pointer = uint64_t;

enum Attribute : int {
  max_threads_per_block = 1,
  max_shared_memory_per_block = 8,
  warp_size = 10,
  multiprocessor_count = 16,
  l2_cache_size = 38,
  capability_major = 75,
  capability_minor = 76,
};
enum JitOption : int { error_log_buffer = 5, error_log_buffer_size = 6 };
inline constexpr int error_no_device = 100;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr int capture_relaxed = 2;

/// Each function's exported name, then its parameters.
#define HONE_CUDA_CALLS(X)                                                                        \
  X(cuInit, unsigned)                                                                             \
  X(cuDriverGetVersion, int*)                                                                     \
  X(cuGetErrorString, int, const char**)                                                          \
  X(cuDeviceGetCount, int*)                                                                       \
  X(cuDeviceGet, int*, int)                                                                       \
  X(cuDeviceGetName, char*, int, int)                                                             \
  X(cuDeviceGetAttribute, int*, Attribute, int)                                                   \
  X(cuDevicePrimaryCtxRetain, Handle*, int)                                                       \
  X(cuCtxPushCurrent_v2, Handle)                                                                  \
  X(cuCtxPopCurrent_v2, Handle*)                                                                  \
  X(cuMemAlloc_v2, Pointer*, size_t)                                                              \
  X(cuMemFree_v2, Pointer)                                                                        \
  X(cuMemcpyHtoDAsync_v2, Pointer, const void*, size_t, Handle)                                   \
  X(cuMemcpyDtoHAsync_v2, void*, Pointer, size_t, Handle)                                         \
  X(cuMemcpyDtoDAsync_v2, Pointer, Pointer, size_t, Handle)                                       \
  X(cuModuleLoadDataEx, Handle*, const void*, unsigned, JitOption*, void**)                       \
  X(cuModuleGetFunction, Handle*, Handle, const char*)                                            \
  X(cuModuleUnload, Handle)                                                                       \
  X(cuStreamCreate, Handle*, unsigned)                                                            \
  X(cuStreamSynchronize, Handle)                                                                  \
  X(cuStreamDestroy_v2, Handle)                                                                   \
  X(cuStreamBeginCapture_v2, Handle, int)                                                         \
  X(cuStreamEndCapture, Handle, Handle*)                                                          \
  X(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    Handle, void**, void**)                                                                       \
  X(cuGraphInstantiateWithFlags, Handle*, Handle, unsigned long long)                             \
  X(cuGraphUpload, Handle, Handle)                                                                \
  X(cuGraphLaunch, Handle, Handle)                                                                \
  X(cuGraphDestroy, Handle)                                                                       \
  X(cuGraphExecDestroy, Handle)                                                                   \
  X(cuEventCreate, Handle*, unsigned)                                                             \
  X(cuEventRecord, Handle, Handle)                                                                \
  X(cuEventElapsedTime, float*, Handle, Handle)                                                   \
  X(cuEventDestroy_v2, Handle)

}  // namespace hone::gpu::cuda
