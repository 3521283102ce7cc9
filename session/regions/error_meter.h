#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/base/tensor.h"

namespace hone {

/// Measures how far a model's outputs are from those that it has in `f32`, on the user's samples.
class ErrorMeter {
 public:
  using Tensors = std::vector<Tensor>;
  using Run = std::function<Tensors(const Tensors& inputs)>;

  ErrorMeter(std::vector<Tensors> samples, const Run& reference);

  /// The greatest relative L2 error of any output on any sample. It is infinite if a shape differs,
  /// or an element that is not finite on either side.
  double error_of(const Run& run) const;

  /// By how much the error may be greater on other inputs like these. The fewer elements it was
  /// measured on, the more it varies.
  double margin() const;

  /// Of the samples.
  std::string hash() const;

 private:
  std::vector<Tensors> samples_;
  std::vector<Tensors> expected_;
};

}  // namespace hone
