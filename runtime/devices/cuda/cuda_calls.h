#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// The part of the CUDA driver API that Hone uses. Where the toolkit is installed, a test compares
/// it with cuda.h.
namespace hone::gpu::cuda {

using Handle = void*;
using Pointer = uint64_t;

enum Attribute : int {
  max_threads_per_block = 1,
  warp_size = 10,
  multiprocessor_count = 16,
  l2_cache_size = 38,
  capability_major = 75,
  capability_minor = 76,
  max_shared_memory_per_block_optin = 97,
};
enum JitOption : int { error_log_buffer = 5, error_log_buffer_size = 6 };
enum FunctionAttribute : int { max_dynamic_shared_size_bytes = 8 };
enum TensorMapType : int { map_of_u8 = 0, map_of_u16 = 1, map_of_u32 = 2 };
enum TensorMapSwizzle : int { swizzle_32 = 1, swizzle_64 = 2, swizzle_128 = 3 };
inline constexpr int promote_128_bytes_to_l2 = 2;

struct alignas(64) EncodedTensorMap {
  std::array<uint64_t, 16> opaque;
};

/// `CUDA_KERNEL_NODE_PARAMS_v1`, which the functions without a `_v2` take.
struct KernelNode {
  Handle function = nullptr;
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
};

inline constexpr int error_out_of_memory = 2;
inline constexpr int error_no_device = 100;
inline constexpr int error_not_ready = 600;
inline constexpr uintptr_t legacy_stream = 1;
inline constexpr uintptr_t per_thread_stream = 2;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned host_memory_mapped = 2;
inline constexpr int not_capturing = 0;
inline constexpr int capture_relaxed = 2;

/// Each function's exported name, then its parameters. All are in CUDA 11.4.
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
  X(cuCtxSynchronize, void)                                                                       \
  X(cuMemAlloc_v2, Pointer*, size_t)                                                              \
  X(cuMemFree_v2, Pointer)                                                                        \
  X(cuMemHostAlloc, void**, size_t, unsigned)                                                     \
  X(cuMemFreeHost, void*)                                                                         \
  X(cuMemcpyHtoDAsync_v2, Pointer, const void*, size_t, Handle)                                   \
  X(cuMemcpyDtoHAsync_v2, void*, Pointer, size_t, Handle)                                         \
  X(cuMemcpyDtoDAsync_v2, Pointer, Pointer, size_t, Handle)                                       \
  X(cuModuleLoadDataEx, Handle*, const void*, unsigned, JitOption*, void**)                       \
  X(cuModuleGetFunction, Handle*, Handle, const char*)                                            \
  X(cuModuleUnload, Handle)                                                                       \
  X(cuFuncSetAttribute, Handle, FunctionAttribute, int)                                           \
  X(cuStreamCreate, Handle*, unsigned)                                                            \
  X(cuStreamSynchronize, Handle)                                                                  \
  X(cuStreamDestroy_v2, Handle)                                                                   \
  X(cuStreamGetCtx, Handle, Handle*)                                                              \
  X(cuStreamWaitEvent, Handle, Handle, unsigned)                                                  \
  X(cuStreamIsCapturing, Handle, int*)                                                            \
  X(cuThreadExchangeStreamCaptureMode, int*)                                                      \
  X(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    Handle, void**, void**)                                                                       \
  X(cuGraphCreate, Handle*, unsigned)                                                             \
  X(cuGraphAddKernelNode, Handle*, Handle, const Handle*, size_t, const KernelNode*)              \
  X(cuGraphInstantiateWithFlags, Handle*, Handle, unsigned long long)                             \
  X(cuGraphExecKernelNodeSetParams, Handle, Handle, const KernelNode*)                            \
  X(cuGraphUpload, Handle, Handle)                                                                \
  X(cuGraphLaunch, Handle, Handle)                                                                \
  X(cuGraphDestroy, Handle)                                                                       \
  X(cuGraphExecDestroy, Handle)                                                                   \
  X(cuEventCreate, Handle*, unsigned)                                                             \
  X(cuEventRecord, Handle, Handle)                                                                \
  X(cuEventQuery, Handle)                                                                         \
  X(cuEventSynchronize, Handle)                                                                   \
  X(cuEventElapsedTime, float*, Handle, Handle)                                                   \
  X(cuEventDestroy_v2, Handle)

/// These came with CUDA 12, and only code for sm_90a needs them.
#define HONE_CUDA_12_CALLS(X)                                                       \
  X(cuTensorMapEncodeTiled, void*, TensorMapType, uint32_t, void*, const uint64_t*, \
    const uint64_t*, const uint32_t*, const uint32_t*, int, TensorMapSwizzle, int, int)

}  // namespace hone::gpu::cuda
