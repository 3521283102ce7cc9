#include "compiler/frontend/onnx/file/order.h"

#include <map>
#include <utility>

namespace hone::onnx {
namespace {

std::set<std::string> free_names_of(const Graph& graph) {
  std::set<std::string> names(graph.outputs.begin(), graph.outputs.end());
  for (const Node& node : graph.nodes) names.merge(names_read_by(node));
  for (const GraphInput& input : graph.inputs) names.erase(input.name);
  for (const Initializer& initializer : graph.initializers) names.erase(initializer.name);
  for (const Node& node : graph.nodes) {
    for (const std::string& output : node.outputs) names.erase(output);
  }
  return names;
}

}  // namespace

std::vector<const Graph*> subgraphs_of(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute))
      graphs.push_back(graph->get());
  }
  return graphs;
}

std::set<std::string> captures_of(const Node& node) {
  std::set<std::string> names;
  for (const Graph* graph : subgraphs_of(node)) names.merge(free_names_of(*graph));
  return names;
}

std::set<std::string> names_read_by(const Node& node) {
  std::set<std::string> names = captures_of(node);
  names.insert(node.inputs.begin(), node.inputs.end());
  return names;
}

std::vector<Node> in_running_order(std::vector<Node> nodes) {
  // For each result that no placed node has given yet, the nodes that wait for it.
  std::map<std::string, std::vector<size_t>> awaited;
  for (const Node& node : nodes) {
    for (const std::string& output : node.outputs) awaited.try_emplace(output);
  }
  awaited.erase("");

  std::vector<size_t> order;
  std::vector<int> waits(nodes.size());
  const auto release_readers = [&](const std::string& result) {
    const auto entry = awaited.extract(result);
    if (entry.empty()) return;
    for (const size_t reader : entry.mapped()) {
      if (--waits[reader] == 0) order.push_back(reader);
    }
  };
  for (size_t n = 0, released = 0; n < nodes.size(); ++n) {
    for (const std::string& name : names_read_by(nodes[n])) {
      if (!awaited.contains(name)) continue;
      awaited[name].push_back(n);
      ++waits[n];
    }
    if (waits[n] == 0) order.push_back(n);
    for (; released < order.size(); ++released) {
      for (const std::string& output : nodes[order[released]].outputs) release_readers(output);
    }
  }
  for (size_t n = 0; n < nodes.size(); ++n) {
    if (waits[n] > 0) order.push_back(n);
  }

  std::vector<Node> ordered;
  ordered.reserve(nodes.size());
  for (const size_t n : order) ordered.push_back(std::move(nodes[n]));
  return ordered;
}

}  // namespace hone::onnx
