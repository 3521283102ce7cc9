#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Shortens chains of reshapes to one, and drops those that change nothing. A kernel reads straight
/// through one that only adds or drops extents of 1. What this leaves unused stays.
Function simplify_reshapes(const Function& function);

/// Reshapes the codes of a dequantised tensor instead of its values.
///
///     reshape(dequantize(x))  ->  dequantize(reshape(x))
Function reshape_codes(const Function& function);

/// Takes a reshape out from between a kernel and the element-wise work that alone reads it, so that
/// they can fuse. The work is done in the producer's shape, or else the producer's axes are split,
/// whichever keeps every access affine. A reshape of unfolded constants goes into their kernel.
///
///     relu(reshape(dense(x)))  ->  reshape(relu(dense(x)))
Function move_reshapes(const Function& function);

}  // namespace hone
