#include "compiler/passes/inline_calls.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/graph/rename.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/sizes.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// Nested calls multiply, so without a limit a short program could grow exponentially.
constexpr size_t max_inlined_nodes = 1000;

bool is_inlinable(const Function& function) {
  size_t nodes = 0;
  bool calls = false;
  for_each_node(function.body, [&](const Node& node) {
    ++nodes;
    calls |= std::holds_alternative<Call>(node.operation);
  });
  return !calls && nodes <= max_inlined_nodes;
}

/// The names of one caller.
struct Caller {
  std::map<std::string, Value> values;
  NameSupply names;

  /// The callee's body in this caller's names, if the types agree without any check.
  std::optional<Block> instantiate(const Function& callee, const Node& call) {
    Substitution substitution;
    for (size_t i = 0; i < call.args.size(); ++i) {
      substitution.values.emplace(callee.parameters[i].name, call.args[i]);
      bind_lone_sizes(callee.parameters[i].type.shape, values.at(call.args[i]).type.shape,
                      substitution.sizes);
    }
    for (const auto& [name, value] : values_of(callee)) {
      if (!substitution.values.contains(name)) substitution.values.emplace(name, names.fresh(name));
    }
    for (const std::string& size : sizes_of(callee)) {
      if (!substitution.sizes.contains(size))
        substitution.sizes.emplace(size, variable(names.fresh(size)));
    }
    Function copy = substitute(callee, substitution);
    std::map<std::string, Value> added = values_of(copy);
    for (const Value& parameter : copy.parameters) {
      if (parameter.type != values.at(parameter.name).type) return std::nullopt;
    }
    for (size_t i = 0; i < call.results.size(); ++i) {
      if (added.at(copy.body.results[i]).type != call.results[i].type) return std::nullopt;
    }
    values.merge(added);
    return std::move(copy.body);
  }
};

class Inliner {
 public:
  explicit Inliner(Program program) : program_(std::move(program)) {}

  Program run() && {
    for (Function& function : program_.functions) visit(function);
    std::set<std::string> unused = inlined_;
    unused.erase("main");
    for (const Function& function : program_.functions) {
      for_each_node(function.body, [&](const Node& node) {
        if (const std::string* callee = function_named_by(node)) unused.erase(*callee);
      });
    }
    std::erase_if(program_.functions,
                  [&](const Function& function) { return unused.contains(function.name); });
    return std::move(program_);
  }

 private:
  void visit(Function& function) {
    if (!visited_.insert(function.name).second) return;
    Caller caller{values_of(function), value_name_supply(function)};
    for (const std::string& size : sizes_of(function)) caller.names.reserve(size);
    function =
        with_blocks(function, [&](Block block) { return inline_into(std::move(block), caller); });
  }

  Block inline_into(Block block, Caller& caller) {
    Block result{{}, std::move(block.results)};
    Renaming returned;
    for (Node& node : block.nodes) {
      rename_uses(node, returned);
      std::optional<Block> body = body_for(node, caller);
      if (!body) {
        result.nodes.push_back(std::move(node));
        continue;
      }
      std::ranges::move(body->nodes, std::back_inserter(result.nodes));
      for (size_t i = 0; i < node.results.size(); ++i)
        returned.emplace(node.results[i].name, body->results[i]);
    }
    rename_uses(result, returned);
    return result;
  }

  std::optional<Block> body_for(const Node& node, Caller& caller) {
    const auto* call = std::get_if<Call>(&node.operation);
    if (call == nullptr) return std::nullopt;
    const auto callee = std::ranges::find(program_.functions, call->function, &Function::name);
    HONE_CHECK(callee != program_.functions.end());
    visit(*callee);
    std::optional<Block> body =
        is_inlinable(*callee) ? caller.instantiate(*callee, node) : std::nullopt;
    if (body) inlined_.insert(callee->name);
    return body;
  }

  Program program_;
  std::set<std::string> visited_;
  std::set<std::string> inlined_;
};

}  // namespace

Program inline_calls(const Program& program) { return Inliner(program).run(); }

}  // namespace hone
