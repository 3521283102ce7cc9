#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Drops the inputs that the node's kernel does not read, with their arguments.
void remove_unused_inputs(Node& node, Kernel& kernel);

/// Drops the constants, reshapes, sorts, closures, kernel calls and loops that nothing needs, and
/// the unused inputs and results of kernels and loops. Other nodes that can bind a size stay, as do
/// those that reach the host.
Function remove_dead_code(const Function& function);

}  // namespace hone
