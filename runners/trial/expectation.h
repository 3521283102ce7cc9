#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runners/trial/reference.h"

namespace hone {

/// From all of a function's inputs to new tensors that hold its outputs.
using Computation = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// What a function should give for one set of inputs.
///
/// An element whose terms are large and cancel cannot be as exact as its size suggests. So it may
/// also be off by as much as it moves when every input moves by the tolerance. That follows its own
/// inputs and no others. It takes more runs, which are made only when a result needs them.
class Expectation {
 public:
  /// `exact` is the function as it is trusted.
  Expectation(std::vector<Tensor> inputs, const Computation& exact, double tolerance);

  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Reference>& references() const { return references_; }

  /// For each output, what is wrong with it, if anything. `exact` may overwrite `actual`. Without
  /// it, nothing is allowed beyond the tolerance.
  std::vector<std::optional<std::string>> find_mismatches(std::vector<Tensor> actual,
                                                          const Computation& exact);

 private:
  void allow_another_nudge(const Computation& exact);

  std::vector<Tensor> inputs_;
  double tolerance_;
  std::vector<Reference> references_;
  int nudges_ = 0;
};

}  // namespace hone
