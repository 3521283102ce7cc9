#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Simplifies each kernel, inlines its stages as `inline_stages` does, and gives it each argument
/// once.
Function tidy_kernels(const Function& function);

/// Keeps the first of the small constants, reshapes and kernel calls in a block that are equal up
/// to names.
Function merge_duplicates(const Function& function);

}  // namespace hone
