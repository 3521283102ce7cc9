#pragma once

#include "compiler/ops/emitter.h"

namespace hone::ops {

/// Of each square matrix in the last two axes, by Gaussian elimination with partial pivoting.
Value determinant(Emitter& graph, const Value& x);

}  // namespace hone::ops
