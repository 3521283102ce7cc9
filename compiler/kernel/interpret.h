#pragma once

#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/base/tensor.h"

namespace hone {

enum class Precision : uint8_t {
  wide,      ///< Floats are `f64` until they are cast or output: the reference for tests.
  declared,  ///< Every operation rounds as compiled code would: for folding constants.
};

/// Evaluates a kernel by its definition, sharing no code with lowering, and returns its outputs.
/// Symbolic sizes come from `sizes`, or else from an input that has one alone as an extent.
///
/// Throws `InputError` when the inputs do not fit or a `checked` index is out of range, and
/// `BrokenInvariant` for any other access out of bounds.
std::vector<Tensor> interpret(const Kernel& kernel, const std::vector<Tensor>& inputs,
                              const Bindings& sizes = {}, Precision precision = Precision::wide);

}  // namespace hone
