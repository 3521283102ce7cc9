#include "compiler/frontend/onnx/census.h"

#include <algorithm>
#include <map>
#include <optional>

#include "compiler/frontend/onnx/file/order.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone::onnx {
namespace {

class Census {
 public:
  explicit Census(const Model& model) : model_(model) { visit(model.graph, 0); }

  std::string report() const {
    std::string lines;
    for (const auto& [op, uses] : missing_) {
      lines += uses.count == 1
                   ? fmt::format("\n  {}: {}", op, uses.first)
                   : fmt::format("\n  {}: {} nodes, such as {}", op, uses.count, uses.first);
    }
    return lines;
  }

 private:
  struct Extent {
    size_t nodes = 0;
    int depth = 0;  ///< Of the subgraphs and functions within it.
  };

  struct Uses {
    std::string first;
    size_t count = 0;
  };

  static void require_shallow(int depth) {
    if (depth > limits::nesting)
      throw InputError("functions and branches are nested more than {} deep", limits::nesting);
  }

  Extent visit(const Graph& graph, int depth) {
    require_shallow(depth);
    Extent whole{graph.nodes.size()};
    const auto include = [&](const Extent& part) {
      whole = {whole.nodes + part.nodes, std::max(whole.depth, part.depth + 1)};
    };
    for (const Node& node : graph.nodes) {
      for (const Graph* inner : subgraphs_of(node)) include(visit(*inner, depth + 1));
      if (model_.functions.contains(node.op)) {
        include(visit_function(node.op, depth + 1));
      } else if (!operators().contains(node.op)) {
        ++missing_.try_emplace(node.op, Uses{label_of(node)}).first->second.count;
      }
    }
    require_shallow(whole.depth);
    if (whole.nodes > limits::nodes)
      throw InputError("with its functions inlined, it has more than {} nodes", limits::nodes);
    return whole;
  }

  Extent visit_function(const std::string& name, int depth) {
    const auto [entry, is_new] = functions_.try_emplace(name);
    std::optional<Extent>& extent = entry->second;
    if (is_new) extent = visit(model_.functions.at(name).body, depth);
    if (!extent) throw InputError("the function {} calls itself", name);
    return *extent;
  }

  const Model& model_;
  std::map<std::string, std::optional<Extent>> functions_;  ///< Null during its visit.
  std::map<std::string, Uses> missing_;
};

}  // namespace

std::string label_of(const Node& node) {
  const auto output = std::ranges::find(node.outputs, false, &std::string::empty);
  if (!node.name.empty() || output == node.outputs.end())
    return fmt::format("node '{}'", node.name);
  return fmt::format("the node that gives '{}'", *output);
}

std::string list_missing_operators(const Model& model) { return Census(model).report(); }

}  // namespace hone::onnx
