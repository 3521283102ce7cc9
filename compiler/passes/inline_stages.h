#pragma once

#include <cstdint>

#include "compiler/kernel/kernel.h"

namespace hone {

/// The nodes in a stage's expressions, counting a shared subexpression at each use. Fusion bounds
/// this, which bounds both its own work for each node and the size of generated code.
int64_t tree_size(const Stage& stage);

/// Simplifies, and inlines the map stages where that repeats no work: views, and maps that one
/// stage reads once. These stay stages, for the schedule to place:
/// - an operand of a contraction or of a window, and padding that any reduction reads;
/// - a reduction's epilogue, unless its reader becomes the epilogue in its place;
/// - work on constants alone, which runs when compiling.
Kernel inline_stages(const Kernel& kernel);

}  // namespace hone
