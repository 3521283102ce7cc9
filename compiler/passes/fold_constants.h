#pragma once

#include <functional>

#include "compiler/graph/graph.h"

namespace hone {

/// Evaluates the work that depends only on constants, if it is small: whole kernels, stages, and
/// parts of an element-wise expression, such as a batch norm's `sqrt(variance[c] + epsilon)`.
/// Larger work stays, for `fuse_views` to move into its readers and the schedule to run when
/// compiling. A constant of one element becomes a literal in the kernels that read it.
/// A kernel that dequantises stays too, so that weights can remain 8-bit.
///
/// Afterwards an input is marked constant exactly when its argument is a `Constant`.
Function fold_constants(const Function& function);

/// Does the same for runs of the function's nodes, which it must be given in order. It remembers
/// their constants, and leaves their branches alone.
std::function<Block(Block)> constant_folder(const Function& function);

}  // namespace hone
