#include "runtime/devices/cuda/cuda_calls.h"

#include <gtest/gtest.h>

#include <set>

#include "tests/runtime/matching_calls.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

namespace hone::gpu::cuda {
namespace {

#ifdef CUDA_VERSION

using Structures = std::pair<KernelNode, CUDA_KERNEL_NODE_PARAMS>;

#define HONE_TEXT_OF(name) #name

TEST(CudaCalls, MatchTheToolkitsHeader) {
  // The header renames a function when its parameters change, and drivers keep both. It renamed the
  // first for errors that Hone has already waited for, and the others when their structure grew.
  const std::set<std::string> renamed{"cuEventElapsedTime", "cuGraphAddKernelNode",
                                      "cuGraphExecKernelNodeSetParams"};
#define HONE_COMPARE(name, ...)                                          \
  EXPECT_TRUE(takes<Structures>(std::type_identity<void(__VA_ARGS__)>(), \
                                std::type_identity<decltype(::name)>())) \
      << #name;                                                          \
  EXPECT_TRUE(std::string(#name) == HONE_TEXT_OF(name) || renamed.contains(#name)) << #name;
  HONE_CUDA_CALLS(HONE_COMPARE)
  HONE_CUDA_12_CALLS(HONE_COMPARE)
  EXPECT_EQ(sizeof(EncodedTensorMap), sizeof(CUtensorMap));
  using TheirNode = CUDA_KERNEL_NODE_PARAMS_v1;
  EXPECT_EQ(sizeof(KernelNode), sizeof(TheirNode));
  EXPECT_EQ(offsetof(KernelNode, grid), offsetof(TheirNode, gridDimX));
  EXPECT_EQ(offsetof(KernelNode, block), offsetof(TheirNode, blockDimX));
  EXPECT_EQ(offsetof(KernelNode, shared_bytes), offsetof(TheirNode, sharedMemBytes));
  EXPECT_EQ(offsetof(KernelNode, parameters), offsetof(TheirNode, kernelParams));
  EXPECT_EQ(reinterpret_cast<CUstream>(legacy_stream), CU_STREAM_LEGACY);
  EXPECT_EQ(reinterpret_cast<CUstream>(per_thread_stream), CU_STREAM_PER_THREAD);

  for (const auto& [ours, theirs] : std::initializer_list<std::pair<int, int>>{
           {max_threads_per_block, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
           {max_shared_memory_per_block_optin,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
           {max_dynamic_shared_size_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
           {map_of_u8, CU_TENSOR_MAP_DATA_TYPE_UINT8},
           {map_of_u16, CU_TENSOR_MAP_DATA_TYPE_UINT16},
           {map_of_u32, CU_TENSOR_MAP_DATA_TYPE_UINT32},
           {swizzle_32, CU_TENSOR_MAP_SWIZZLE_32B},
           {swizzle_64, CU_TENSOR_MAP_SWIZZLE_64B},
           {swizzle_128, CU_TENSOR_MAP_SWIZZLE_128B},
           {promote_128_bytes_to_l2, CU_TENSOR_MAP_L2_PROMOTION_L2_128B},
           {warp_size, CU_DEVICE_ATTRIBUTE_WARP_SIZE},
           {multiprocessor_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
           {l2_cache_size, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
           {capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
           {capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
           {error_log_buffer, CU_JIT_ERROR_LOG_BUFFER},
           {error_log_buffer_size, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
           {error_no_device, CUDA_ERROR_NO_DEVICE},
           {error_out_of_memory, CUDA_ERROR_OUT_OF_MEMORY},
           {error_not_ready, CUDA_ERROR_NOT_READY},
           {event_without_timing, CU_EVENT_DISABLE_TIMING},
           {host_memory_mapped, CU_MEMHOSTALLOC_DEVICEMAP},
           {not_capturing, CU_STREAM_CAPTURE_STATUS_NONE},
           {stream_non_blocking, CU_STREAM_NON_BLOCKING},
           {capture_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED}}) {
    EXPECT_EQ(ours, theirs);
  }
}

#else

TEST(CudaCalls, MatchTheToolkitsHeader) { GTEST_SKIP() << "cuda.h is not installed"; }

#endif

}  // namespace
}  // namespace hone::gpu::cuda
