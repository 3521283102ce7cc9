#pragma once

#include "compiler/graph/graph.h"

/// Passes that store `f32` tensors as 16-bit floats, and widen them again in each reader. Both
/// narrow every tensor that holds only widened 16-bit values, which loses nothing. They round a
/// tensor only if it has a `Value::declared` type, and then for all its readers.
namespace hone {

/// Rounds the factors of products, and the tensors that these are moved or scaled from. It must run
/// before constants are folded, which would widen small weights.
///
///     h = relu(a);  y = sum(h[i, r] * f32(w[r, j]))
///       ->  h = f16(relu(a));  y = sum(f32(h[i, r]) * f32(w[r, j]))
Function narrow_factors(const Function& function);

/// Rounds what passes between kernels, once they are fused. Statistics and their terms, such as a
/// variance and its squares, stay `f32`: they may overflow where the norm that uses them does not.
Function narrow_results(const Function& function);

}  // namespace hone
