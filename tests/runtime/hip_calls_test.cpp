#include "runtime/devices/hip/hip_calls.h"

#include <gtest/gtest.h>

#include "tests/runtime/matching_calls.h"

#if __has_include(<hip/hip_runtime_api.h>)
#define __HIP_PLATFORM_AMD__           // NOLINT(bugprone-reserved-identifier)
#define __HIP_DISABLE_CPP_FUNCTIONS__  // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#endif

namespace hone::gpu::hip {
namespace {

#if HIP_VERSION_MAJOR == 5

using Structures = std::pair<Properties, hipDeviceProp_t>;

TEST(HipCalls, MatchTheHeader) {
#define HONE_COMPARE(name, ...)                                          \
  EXPECT_TRUE(takes<Structures>(std::type_identity<void(__VA_ARGS__)>(), \
                                std::type_identity<decltype(::name)>())) \
      << #name;
  HONE_HIP_CALLS(HONE_COMPARE)
  EXPECT_EQ(sizeof(Properties), sizeof(hipDeviceProp_t));
  EXPECT_EQ(offsetof(Properties, name), offsetof(hipDeviceProp_t, name));
  EXPECT_EQ(offsetof(Properties, shared_bytes), offsetof(hipDeviceProp_t, sharedMemPerBlock));
  EXPECT_EQ(offsetof(Properties, warp), offsetof(hipDeviceProp_t, warpSize));
  EXPECT_EQ(offsetof(Properties, block_threads), offsetof(hipDeviceProp_t, maxThreadsPerBlock));
  EXPECT_EQ(offsetof(Properties, units), offsetof(hipDeviceProp_t, multiProcessorCount));
  EXPECT_EQ(offsetof(Properties, l2_bytes), offsetof(hipDeviceProp_t, l2CacheSize));
  EXPECT_EQ(offsetof(Properties, architecture), offsetof(hipDeviceProp_t, gcnArchName));
  EXPECT_EQ(error_out_of_memory, hipErrorOutOfMemory);
  EXPECT_EQ(error_no_device, hipErrorNoDevice);
  EXPECT_EQ(stream_non_blocking, hipStreamNonBlocking);
}

#else

TEST(HipCalls, MatchTheHeader) { GTEST_SKIP() << "HIP 5's header is not installed"; }

#endif

}  // namespace
}  // namespace hone::gpu::hip
