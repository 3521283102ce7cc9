#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Replaces each `If` on a constant by the branch that it takes, and folds the constants that this
/// uncovers. Constants must have been folded. An `If` stays if it has an extent to check.
///
///     y: f32[m] = if true { exp(x) } else { z }  ->  y = exp(x), with x's extent for m
Function fold_branches(const Function& function);

}  // namespace hone
