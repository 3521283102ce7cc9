#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Stores quantised activations as `dtype`, which is `u8` or `i8`, by moving the zero point by 128
/// where they are quantised and wherever they are widened again. It adds no kernel.
///
///     q = i8(round(x));  y = i32(q)  ->  q = u8(round(x) + 128);  y = i32(q) - 128
///
/// Tensors that are copied, padded, pooled or reshaped from each other change together. They keep
/// their type if one is a parameter, a result or a constant, or is made or used in any other way.
Function choose_signedness(const Function& function, DType dtype);

}  // namespace hone
