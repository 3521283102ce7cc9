#include "compiler/module/liveness.h"
#include "compiler/graph/walk.h"

#include <set>

namespace hone {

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
    for_each_use(block.nodes[i], [&](const std::string& name) { mentioned.push_back(name); });
    for (const Value& result : block.nodes[i].results) mentioned.push_back(result.name);
    for (const std::string& name : mentioned) {
      if (awaiting_last_use.erase(name) > 0) deaths[i].push_back(name);
    }
  }
  return deaths;
}

}  // namespace hone
