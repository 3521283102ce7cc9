#include "compiler/frontend/onnx/scope.h"

#include <algorithm>
#include <utility>

namespace hone::onnx {

Meaning Scope::find(const std::string& name) const {
  if (name.empty()) return LeftOut{};
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    if (const auto found = scope->values.find(name); found != scope->values.end())
      return found->second;
  }
  const auto gives_it = [&](const Node& node) { return std::ranges::count(node.outputs, name); };
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    if (std::ranges::any_of(scope->graph->nodes, gives_it))
      throw InputError("nothing before it defines '{}', since the nodes form a cycle", name);
  }
  throw InputError("nothing defines '{}'", name);
}

Node Scope::with_arguments(Node node) const {
  for (auto& [name, attribute] : std::exchange(node.attributes, {})) {
    const auto* reference = std::get_if<AttributeReference>(&attribute);
    if (reference == nullptr) {
      node.attributes.emplace(name, std::move(attribute));
    } else if (arguments != nullptr && arguments->contains(reference->name)) {
      node.attributes.emplace(name, arguments->at(reference->name));
    }
  }
  return node;
}

}  // namespace hone::onnx
