#include "compiler/backends/space.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/backends/gpu/on_gpu.h"
#include "tests/compiler/random/random_procedures.h"
#include "tests/compiler/random/run_kernel.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

Computation on_gpu(const Kernel& kernel, const Schedule& schedule, const Bindings& sizes) {
  return std::bind_front(&GpuKernel::run, GpuKernel(kernel, schedule, tested_gpu(), sizes));
}

TEST(GpuProcedures, AgreeWithTheInterpreter) {
  expect_random_procedures_agree(tested_gpu(), on_gpu, 4);
}

TEST(GpuProcedures, ThatAreShownComputeTheirKernels) {
  expect_shown_loops_agree(tested_gpu(), on_gpu, 3);
}

TEST(GpuProcedures, ShareArraysBetweenBarriers) {
  const Kernel kernel = parse_kernel(R"(kernel k(x: i32[5, 100]) -> (y: i32[5]) loops {
    block for i < 5 {
      var parts: i32[32]
      thread for t < 32 {
        for step < 4 { if step * 32 + t < 100 { parts[t] += x[i, step * 32 + t] } }
        for level < 5 {
          barrier
          if t < 16 >> level { parts[t] += parts[t + (16 >> level)] }
        }
        if t == 0 { y[i] = parts[0] }
      }
    }
  })");
  const Kernel sums =
      parse_kernel("kernel k(x: i32[5, 100]) -> (y: i32[5]) { y[i] = sum(x[i, r] for r < 100) }");
  std::mt19937_64 random(1);
  const std::vector<Tensor> inputs = random_inputs(kernel, {}, random);
  const std::vector<Tensor> expected = interpret(sums, inputs);
  const Schedule schedule = parse_schedule("written");
  EXPECT_TRUE(agree(on_gpu(kernel, schedule, {})(inputs), expected));
  EXPECT_REFUSED(run_compiled(kernel, schedule, host_target(), inputs), "need a GPU");
}

}  // namespace
}  // namespace hone
