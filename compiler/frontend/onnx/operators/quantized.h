#pragma once

#include <optional>

#include "compiler/ops/emitter.h"

namespace hone::onnx {

/// Quantises `x` by its own range, and multiplies it by the matrix `codes`. The scale and the zero
/// point of the codes have one element, or one for each column.
Value multiply_dynamically(ops::Emitter& graph, const Value& x, const Value& codes,
                           const Value& scale, const std::optional<Value>& zero_point);

}  // namespace hone::onnx
