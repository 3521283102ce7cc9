#include "tests/compiler/random/random_procedures.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

Compilation on(const Target& target) {
  return [target](const Kernel& kernel, const Schedule& schedule, const Bindings& sizes) {
    return compiled_function(kernel, schedule, target, sizes);
  };
}

TEST(RandomProcedures, AgreeWithTheInterpreter) {
  for (const Target& target : host_targets())
    expect_random_procedures_agree(target, on(target), 12);
}

TEST(ShownLoops, ComputeTheirKernels) {
  expect_shown_loops_agree(host_target(), on(host_target()), 16);
}

}  // namespace
}  // namespace hone
