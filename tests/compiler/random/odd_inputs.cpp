#include "tests/compiler/random/odd_inputs.h"

#include "compiler/kernel/interpret.h"
#include "runners/trial/inputs.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {

testing::AssertionResult agrees_with_interpreter(const KernelCase& drawn,
                                                 const Computation& compiled,
                                                 std::mt19937_64& random) {
  const Computation exact = [&](const std::vector<Tensor>& inputs) {
    return interpret(drawn.kernel, inputs, drawn.sizes);
  };
  std::vector<Tensor> inputs = random_inputs(drawn.kernel, drawn.sizes, random);
  if (testing::AssertionResult ordinary = agree(compiled(inputs), exact(inputs)); !ordinary)
    return ordinary;
  const DType precision = inputs[0].dtype();
  if (!is_float(precision)) return testing::AssertionSuccess();

  const Oddity oddity = all_oddities.at(random() % all_oddities.size());
  const size_t chosen = random() % inputs.size();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i == chosen || random() % 4 == 0) inputs[i] = with_oddity(inputs[i], oddity, random());
  }
  for (const auto& mismatch : Expectation(inputs, exact, tolerance_of(precision))
                                  .find_mismatches(compiled(inputs), exact)) {
    if (mismatch) return testing::AssertionFailure() << *mismatch << ", with " << to_string(oddity);
  }
  return testing::AssertionSuccess();
}

}  // namespace hone
