#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/kernel/rename.h"

/// Traversals of functions. All of them go into the branches of `If` and the body of `Repeat`.
namespace hone {

/// Null if there is none.
const Function* find_function(const Program& program, const std::string& name);

/// The function that a `Call` or a `Closure` names, or null for any other node.
const std::string* function_named_by(const Node& node);

/// The function `name`, then all that it refers to, however indirectly, in order of first mention.
/// Throws `InputError` if one is missing.
std::vector<const Function*> functions_reached(const Program& program, const std::string& name);

/// Whether the node only gives its results, so that it may be dropped or merged. The others may
/// bind a size, check one, or reach the host.
bool is_pure(const Node& node);

/// Whether a new size that stands alone as an extent of the node's results is bound by them.
bool binds_result_sizes(const Node& node);

/// The branches of an `If`, the body of a `Repeat`, and nothing for any other node.
std::vector<const Block*> blocks_of(const Node& node);
std::vector<Block*> blocks_of(Node& node);

/// Those of a `Repeat`, and nothing for any other node.
std::span<const Value> parameters_of(const Node& node);

/// Visits a node before those of its blocks.
void for_each_node(const Block& block, const std::function<void(const Node&)>& visitor);

/// Visits the name of each value that the node reads, in its blocks too, once for each use.
void for_each_use(const Node& node, const std::function<void(const std::string&)>& visitor);

void rename_uses(Node& node, const Renaming& names);
void rename_uses(Block& block, const Renaming& names);

/// Applies `change` to the function's body, and then to each block in what it returns.
Function with_blocks(const Function& function, const std::function<Block(Block)>& change);

/// The parameters, those of loops too, and every node's results, by name.
std::map<std::string, Value> values_of(const Function& function);

/// Gives names that no value of the function has.
NameSupply value_name_supply(const Function& function);

}  // namespace hone
