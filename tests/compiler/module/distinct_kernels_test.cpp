#include "compiler/module/distinct_kernels.h"

#include <gtest/gtest.h>

#include "compiler/emit/llvm/described_target.h"
#include "compiler/frontend/parse_program.h"

namespace hone {
namespace {

Target cpu_target() { return described_target("x86_64-linux-gnu", "haswell"); }
Target gpu_target() { return described_target("x86_64-linux-gnu", "sm_90"); }

TEST(DistinctKernels, JoinInPlaceOnlyWhereKernelsWriteSlots) {
  const Program program = parse_program(
      "fn main(x: f32[4, 4], y: f32[4, 6]) { return concat(matmul(x, x), matmul(x, y), axis=1) }");
  EXPECT_EQ(find_distinct_kernels(program, cpu_target()).kernels.size(), 2);
  EXPECT_EQ(find_distinct_kernels(program, gpu_target()).kernels.size(), 3);
}

TEST(DistinctKernels, MergeOnlyOffsetsThatTheTargetCanTake) {
  const auto count = [](int offset, const Target& target) {
    const Program program = parse_program(fmt::format(R"(fn main(x: f32[64]) {{
      return (strided_slice(x, begin=[0], end=[8]), strided_slice(x, begin=[{}], end=[{}])) }})",
                                                      offset, offset + 8));
    return find_distinct_kernels(program, target).kernels.size();
  };
  EXPECT_EQ(count(2, cpu_target()), 1);
  EXPECT_EQ(count(2, gpu_target()), 2);
  EXPECT_EQ(count(4, gpu_target()), 1);
}

}  // namespace
}  // namespace hone
