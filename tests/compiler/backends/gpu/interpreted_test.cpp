// What the fake driver finds wrong reaches the caller.
#include <gmock/gmock.h>

#include "compiler/kernel/text.h"
#include "runtime/base/error.h"
#include "tests/compiler/backends/gpu/on_gpu.h"

namespace hone {
namespace {

class InterpretedGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!cuda_gpu(86).gpu->name.starts_with("Fake")) GTEST_SKIP() << "the GPU is real";
  }

  static std::string failure(const Target& target, const std::string& from, const std::string& to) {
    GpuKernel compiled(
        parse_kernel("kernel k(x: f32[64]) -> (y: f32[1]) { y[i] = sum(x[r] for r < 64) }"),
        parse_schedule("stage y loops block i/1, r/64, thread r/1"), target);
    std::string& code = compiled.executable.kernels[0].gpu.value().code;
    code.replace(code.find(from), from.size(), to);
    try {
      compiled.run({Tensor(DType::f32, {64})});
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  }
};

TEST_F(InterpretedGpu, ReportsALostBarrier) {
  EXPECT_EQ(failure(cuda_gpu(86), "bar.sync", "bar.sync"), "");
  EXPECT_THAT(failure(cuda_gpu(86), "bar.sync", "//"),
              testing::ContainsRegex("line [0-9]+ .*no bar.sync"));
}

TEST_F(InterpretedGpu, RefusesCodeThatItCannotRun) {
  using testing::HasSubstr;
  EXPECT_THAT(failure(cuda_gpu(86), "bar.sync", "bar.odd.sync"), HasSubstr("does not know .odd"));
  EXPECT_THAT(failure(cuda_gpu(75), "sm_75", "sm_80"), HasSubstr("sm_80 cannot run on sm_75"));
  EXPECT_THAT(failure(cuda_gpu(86), ".maxntid 64", ".maxntid 32"), HasSubstr("than .maxntid"));
}

}  // namespace
}  // namespace hone
