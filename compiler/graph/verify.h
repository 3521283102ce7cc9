#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Throws `InputError` unless the program is as graph.h requires: values and sizes are defined
/// before use, and each node's arguments and results fit it.
void verify(const Program& program);

/// Throws `InputError` unless the node fits `args`, the values that it names. Branches and callees
/// are not looked at.
void verify_node(const Node& node, const std::vector<Value>& args);

/// Whether the types agree in all that is known before running: only symbolic extents may differ.
bool may_match(const Value& a, const Value& b);

}  // namespace hone
