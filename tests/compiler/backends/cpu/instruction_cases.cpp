#include "tests/compiler/backends/cpu/instruction_cases.h"

#include <array>

#include "compiler/emit/llvm/described_target.h"
#include "runtime/target/cpu.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {

Target x86(const std::string& cpu) { return described_target(std::string(x86_triple), cpu); }
Target arm(const std::string& cpu) { return described_target(std::string(arm_triple), cpu); }

std::vector<Tensor> extreme_inputs(const Kernel& kernel, const Bindings& sizes) {
  std::mt19937_64 random(1);
  std::vector<Tensor> inputs = random_inputs(kernel, sizes, random);
  for (const Tensor& input : inputs) {
    for (int64_t i = 0; is_integer(input.dtype()) && i < input.element_count(); ++i) {
      const std::array values{min_value(input.dtype())->integer, max_value(input.dtype())->integer,
                              static_cast<int64_t>(random()), static_cast<int64_t>(random())};
      input.set_integer(i, values.at(random() % values.size()));
    }
  }
  return inputs;
}

}  // namespace hone
