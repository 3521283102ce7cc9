#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Repeats in attention the tests on indices that its mask was made with. Lowering can then tell
/// which keys are hidden, although all the layers share the mask as a tensor.
///
///     m[i, j] = select(j <= i & given[j], 0.0, -inf);  s[i, j] + m[i, j]
///       ->  s[i, j] + select(j <= i, m[i, j], -inf)
///
/// It must follow fusion.
Function expose_masks(const Function& function);

}  // namespace hone
