#include "compiler/module/liveness.h"

#include <set>

namespace hone {
namespace {

void collect_uses(const Node& node, std::vector<std::string>& uses) {
  uses.insert(uses.end(), node.args.begin(), node.args.end());
  if (const auto* branches = std::get_if<If>(&node.operation)) {
    for (const Block* block : {&branches->then_branch, &branches->else_branch}) {
      for (const Node& inner : block->nodes) collect_uses(inner, uses);
      uses.insert(uses.end(), block->results.begin(), block->results.end());
    }
  }
}

}  // namespace

std::vector<std::vector<std::string>> find_deaths(const Block& block,
                                                  const std::vector<Value>& parameters) {
  std::set<std::string> awaiting_last_use;
  for (const Value& parameter : parameters) awaiting_last_use.insert(parameter.name);
  for (const Node& node : block.nodes) {
    for (const Value& result : node.results) awaiting_last_use.insert(result.name);
  }
  for (const std::string& result : block.results) awaiting_last_use.erase(result);

  std::vector<std::vector<std::string>> deaths(block.nodes.size());
  for (size_t i = block.nodes.size(); i-- > 0;) {
    std::vector<std::string> mentioned;
    collect_uses(block.nodes[i], mentioned);
    for (const Value& result : block.nodes[i].results) mentioned.push_back(result.name);
    for (const std::string& name : mentioned) {
      if (awaiting_last_use.erase(name) > 0) deaths[i].push_back(name);
    }
  }
  return deaths;
}

}  // namespace hone
