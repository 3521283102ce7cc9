#include "compiler/graph/walk.h"

#include <algorithm>
#include <utility>

#include "runtime/base/error.h"

namespace hone {
namespace {

void rename_all(std::vector<std::string>& uses, const Renaming& names) {
  for (std::string& use : uses) rename(use, names);
}

void change_blocks(Block& block, const std::function<Block(Block)>& change) {
  block = change(std::move(block));
  for (Node& node : block.nodes) {
    for (Block* inner : blocks_of(node)) change_blocks(*inner, change);
  }
}

template <typename InnerBlock>
std::vector<InnerBlock*> blocks_in(auto& operation) {
  if (auto* choice = std::get_if<If>(&operation))
    return {&choice->then_branch, &choice->else_branch};
  if (auto* loop = std::get_if<Repeat>(&operation)) return {&loop->body};
  return {};
}

}  // namespace

const Function* find_function(const Program& program, const std::string& name) {
  const auto found = std::ranges::find(program.functions, name, &Function::name);
  return found == program.functions.end() ? nullptr : &*found;
}

const std::string* function_named_by(const Node& node) {
  if (const auto* call = std::get_if<Call>(&node.operation)) return &call->function;
  const auto* closure = std::get_if<Closure>(&node.operation);
  return closure == nullptr ? nullptr : &closure->function;
}

std::vector<const Function*> functions_reached(const Program& program, const std::string& name) {
  std::vector<const Function*> reached;
  const auto reach = [&](const std::string& wanted) {
    const Function* function = find_function(program, wanted);
    if (function == nullptr) throw InputError("the program has no function '{}'", wanted);
    if (std::ranges::find(reached, function) == reached.end()) reached.push_back(function);
  };
  reach(name);
  for (size_t done = 0; done < reached.size();) {
    for_each_node(reached[done++]->body, [&](const Node& node) {
      if (const std::string* callee = function_named_by(node)) reach(*callee);
    });
  }
  return reached;
}

bool is_pure(const Node& node) {
  const Operation& operation = node.operation;
  return std::holds_alternative<Constant>(operation) ||
         std::holds_alternative<Reshape>(operation) ||
         std::holds_alternative<KernelCall>(operation) || std::holds_alternative<Sort>(operation) ||
         std::holds_alternative<Closure>(operation);
}

bool binds_result_sizes(const Node& node) {
  const auto* host = std::get_if<HostCall>(&node.operation);
  return !is_pure(node) && (host == nullptr || !host->fills_results);
}

std::vector<const Block*> blocks_of(const Node& node) {
  return blocks_in<const Block>(node.operation);
}

std::vector<Block*> blocks_of(Node& node) { return blocks_in<Block>(node.operation); }

std::span<const Value> parameters_of(const Node& node) {
  const auto* loop = std::get_if<Repeat>(&node.operation);
  return loop == nullptr ? std::span<const Value>() : loop->parameters;
}

void for_each_node(const Block& block, const std::function<void(const Node&)>& visitor) {
  for (const Node& node : block.nodes) {
    visitor(node);
    for (const Block* inner : blocks_of(node)) for_each_node(*inner, visitor);
  }
}

void for_each_use(const Node& node, const std::function<void(const std::string&)>& visitor) {
  for (const std::string& arg : node.args) visitor(arg);
  for (const Block* block : blocks_of(node)) {
    for (const Node& inner : block->nodes) for_each_use(inner, visitor);
    for (const std::string& result : block->results) visitor(result);
  }
}

void rename_uses(Node& node, const Renaming& names) {
  rename_all(node.args, names);
  for (Block* block : blocks_of(node)) rename_uses(*block, names);
}

void rename_uses(Block& block, const Renaming& names) {
  for (Node& node : block.nodes) rename_uses(node, names);
  rename_all(block.results, names);
}

Function with_blocks(const Function& function, const std::function<Block(Block)>& change) {
  Function result = function;
  change_blocks(result.body, change);
  return result;
}

std::map<std::string, Value> values_of(const Function& function) {
  std::map<std::string, Value> values;
  for (const Value& parameter : function.parameters) values.emplace(parameter.name, parameter);
  for_each_node(function.body, [&](const Node& node) {
    for (const Value& parameter : parameters_of(node)) values.emplace(parameter.name, parameter);
    for (const Value& result : node.results) values.emplace(result.name, result);
  });
  return values;
}

NameSupply value_name_supply(const Function& function) {
  NameSupply names;
  for (const auto& [name, value] : values_of(function)) names.reserve(name);
  return names;
}

}  // namespace hone
