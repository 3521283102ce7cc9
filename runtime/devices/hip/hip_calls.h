#pragma once

#include <array>
#include <cstddef>

/// The part of HIP's API that Hone uses. Where its header is at hand, a test compares the two.
namespace hone::gpu::hip {

using Handle = void*;

/// HIP 5's `hipDeviceProp_t`. Later releases fill it in under the function's old name.
struct Properties {
  std::array<char, 256> name;
  size_t memory_bytes;
  size_t shared_bytes;
  int registers;
  int warp;
  int block_threads;
  std::array<int, 13> unused;
  int units;
  int l2_bytes;
  std::array<int, 13> also_unused;
  std::array<char, 256> architecture;  ///< Such as "gfx90a:sramecc+:xnack-".
  std::array<int, 35> rest;
};

inline constexpr int error_out_of_memory = 2;
inline constexpr int error_no_device = 100;
inline constexpr unsigned stream_non_blocking = 1;

/// Each function's exported name, then its parameters.
#define HONE_HIP_CALLS(X)                                                                      \
  X(hipGetDeviceCount, int*)                                                                   \
  X(hipGetDeviceProperties, Properties*, int)                                                  \
  X(hipGetDevice, int*)                                                                        \
  X(hipSetDevice, int)                                                                         \
  X(hipMalloc, void**, size_t)                                                                 \
  X(hipFree, void*)                                                                            \
  X(hipMemcpyHtoDAsync, void*, const void*, size_t, Handle)                                    \
  X(hipMemcpyDtoHAsync, void*, void*, size_t, Handle)                                          \
  X(hipMemcpyDtoDAsync, void*, void*, size_t, Handle)                                          \
  X(hipModuleLoadData, Handle*, const void*)                                                   \
  X(hipModuleUnload, Handle)                                                                   \
  X(hipModuleGetFunction, Handle*, Handle, const char*)                                        \
  X(hipModuleLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Handle, void**, void**)                                                          \
  X(hipStreamCreateWithFlags, Handle*, unsigned)                                               \
  X(hipStreamDestroy, Handle)                                                                  \
  X(hipStreamSynchronize, Handle)                                                              \
  X(hipEventCreate, Handle*)                                                                   \
  X(hipEventDestroy, Handle)                                                                   \
  X(hipEventRecord, Handle, Handle)                                                            \
  X(hipEventElapsedTime, float*, Handle, Handle)

}  // namespace hone::gpu::hip
