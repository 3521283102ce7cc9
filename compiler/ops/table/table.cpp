#include "compiler/ops/table.h"

#include "compiler/ops/table/call.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    add_arithmetic_operators(all);
    add_movement_operators(all);
    add_network_operators(all);
    return all;
  }();
  return table;
}

}  // namespace

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, expand] : operators()) names.push_back(name);
  return names;
}

Expansion expand_operator(std::string_view name, const std::vector<Value>& args,
                          const Attributes& attributes, const FreshName& fresh_name) {
  const auto found = operators().find(name);
  if (found == operators().end())
    throw InputError("there is no operator '{}'; docs/operators.md lists them", name);
  Emitter graph(fresh_name);
  graph.set_name_hint(found->first);
  OperatorCall call(graph, args, attributes);
  Expansion expansion;
  try {
    expansion.nodes = graph.block([&] { return expansion.results = found->second(call); }).nodes;
    call.refuse_unread();
  } catch (const InputError& error) {
    throw InputError("{}: {}", name, error.what());
  }
  return expansion;
}

}  // namespace hone::ops
