#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/file/model.h"

namespace hone::onnx {

/// The node's graph attributes.
std::vector<const Graph*> subgraphs_of(const Node& node);

/// The names that the node's subgraphs take from the graphs around them.
std::set<std::string> captures_of(const Node& node);

/// Those, and its inputs.
std::set<std::string> names_read_by(const Node& node);

/// Moves each node behind those whose results it reads, in its subgraphs too. Nodes that are in
/// such an order stay as they are. Those that wait on a cycle come last.
std::vector<Node> in_running_order(std::vector<Node> nodes);

}  // namespace hone::onnx
