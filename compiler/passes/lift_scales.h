#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Moves the scales and offsets of each kernel with an integer contraction from literals to a
/// constant input, so that layers of the same shape are one kernel to tune and compile.
Function lift_scales(const Function& function);

}  // namespace hone
