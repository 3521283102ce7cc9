#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/tensor.h"
#include "runtime/vm/value.h"

namespace hone::vm {

/// Throws `InputError` unless the tensor given for an output has the value's type and shape.
void require_output_fits(const Value& value, const std::string& name, DType dtype,
                         const std::vector<int64_t>& shape);

/// Where the results of the outermost function go: the caller's tensors, or new ones.
class Outputs {
 public:
  explicit Outputs(std::span<const Tensor> given) : given_(given) {}
  explicit Outputs(size_t count) : made_(count) {}

  /// The tensor in which to compute `value`, which is to become that output, if one fits.
  const Tensor* storage_for(size_t output, const Value& value);

  /// Copies `value` unless it is already in place. Throws `InputError` if it does not fit.
  void deliver(size_t output, const Value& value, const std::string& name);

  /// The new tensors.
  std::vector<Tensor> take();

 private:
  std::span<const Tensor> given_;
  std::vector<std::optional<Tensor>> made_;
};

}  // namespace hone::vm
