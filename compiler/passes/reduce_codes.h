#pragma once

#include "compiler/graph/graph.h"
#include "runtime/target/target.h"

namespace hone {

/// Makes contractions and maximums of dequantised tensors run on their 8-bit codes, where scales
/// and zero points do not vary along the reduced axes. Needs dequantisations fused.
///
///     sum((x[i, r] - z) * s * w[r, j] * t[j])
///       ->  (sum(i32(x[i, r]) * i32(w[r, j])) - z * sum(i32(w[r, j]))) * s * t[j]
///
/// Activations get the type that the target's matrix instructions take, and weights are `i8`. A sum
/// that is long enough to overflow `i32`, or of symbolic length, stays as it is.
Function reduce_codes(const Function& function, const Target& target);

}  // namespace hone
