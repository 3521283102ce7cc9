#include <functional>

#include "tests/compiler/backends/gpu/on_gpu.h"
#include "tests/compiler/random/winograd_cases.h"

namespace hone {
namespace {

TEST(GpuWinograd, KeepsEachErrorToTheResultsOwnTerms) {
  const Target target = tested_gpu();
  check_winograd({3, 1, 4}, target, [&](const Kernel& kernel, const Schedule& schedule) {
    return std::bind_front(&GpuKernel::run, GpuKernel(kernel, schedule, target));
  });
}

}  // namespace
}  // namespace hone
