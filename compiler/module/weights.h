#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/vm/bytecode.h"

namespace hone {

/// The weights that a module's code reads: constants as they are, and the results of running
/// kernels on constants. Asking twice for the same one gives the same weight.
class WeightTable {
 public:
  vm::Operand store(const Tensor& constant);

  /// The weights that will hold the outputs of `prepare`, given its inputs.
  std::vector<vm::Operand> prepare(const Kernel& prepare, const std::vector<Tensor>& inputs);

  /// Runs the preparations on this machine, letting go of each one's inputs as it does.
  std::vector<Tensor> finish() &&;

 private:
  /// Copies of a tensor are equal in this. The table keeps them alive, so no address is reused.
  using Identity = std::tuple<const std::byte*, DType, std::vector<int64_t>>;

  struct Preparation {
    size_t kernel = 0;
    std::vector<Tensor> inputs;
    std::vector<vm::Operand> outputs;
  };

  static Identity identity_of(const Tensor& tensor);
  vm::Operand add(std::optional<Tensor> weight);

  std::vector<std::optional<Tensor>> weights_;  ///< Prepared ones are empty until `finish`.
  std::map<Identity, vm::Operand> stored_;
  std::vector<Kernel> kernels_;  ///< Distinct and canonical.
  std::vector<Preparation> preparations_;
  std::map<std::pair<size_t, std::vector<Identity>>, size_t> prepared_;
};

}  // namespace hone
