#include "compiler/graph/rename.h"

#include <set>

#include "compiler/graph/walk.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/sizes.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// Distinct names, in order of first mention.
struct SizeList {
  std::vector<std::string> names;
  std::set<std::string> seen;

  void add(const std::string& size) {
    if (seen.insert(size).second) names.push_back(size);
  }

  void add(std::span<const Value> values) {
    for (const Value& value : values) {
      if (value.signature) {
        add(value.signature->parameters);
        add(value.signature->results);
      }
      for (const Expr& extent : value.type.shape) {
        if (extent->op == Op::variable) add(extent->name);
      }
    }
  }
};

/// A function may have thousands of sizes, and binding costs a kernel something for each.
Kernel bind_own_sizes(const Kernel& kernel, const Bindings& sizes) {
  Bindings own;
  for (const std::string& size : sizes_of(kernel))
    own.emplace(size, substitute(variable(size), sizes));
  return own.empty() ? kernel : bind_sizes(kernel, own);
}

void substitute_values(std::vector<Value>& values, const Substitution& substitution) {
  for (Value& value : values) {
    value = bind_sizes(value, substitution.sizes);
    rename(value.name, substitution.values);
  }
}

void substitute_operation(Operation& operation, const Substitution& substitution) {
  const Bindings& sizes = substitution.sizes;
  if (auto* kernel_call = std::get_if<KernelCall>(&operation)) {
    if (!sizes.empty()) kernel_call->kernel = bind_own_sizes(kernel_call->kernel, sizes);
  } else if (auto* bind = std::get_if<BindSize>(&operation)) {
    const Expr size = substitute(variable(bind->size), sizes);
    HONE_CHECK(size->op == Op::variable);
    bind->size = size->name;
  } else if (auto* require = std::get_if<Require>(&operation)) {
    require->condition = substitute(require->condition, sizes);
  } else if (auto* loop = std::get_if<Repeat>(&operation)) {
    loop->turns = simplify(substitute(loop->turns, sizes));
    substitute_values(loop->parameters, substitution);
  } else if (auto* call = std::get_if<Call>(&operation)) {
    rename(call->function, substitution.functions);
    if (!call->kernel_sizes) return;
    for (Expr& size : *call->kernel_sizes) size = substitute(size, sizes);
  } else if (auto* closure = std::get_if<Closure>(&operation)) {
    rename(closure->function, substitution.functions);
  }
}

}  // namespace

std::vector<std::string> sizes_of(const Function& function) {
  SizeList sizes;
  sizes.add(function.parameters);
  for_each_node(function.body, [&](const Node& node) {
    if (const auto* bind = std::get_if<BindSize>(&node.operation)) sizes.add(bind->size);
    sizes.add(parameters_of(node));
    sizes.add(node.results);
  });
  return sizes.names;
}

Value bind_sizes(const Value& value, const Bindings& sizes) {
  Value result{value.name, bind_sizes(value.type, sizes), value.signature};
  if (result.signature) {
    for (Value& parameter : result.signature->parameters) parameter = bind_sizes(parameter, sizes);
    for (Value& part : result.signature->results) part = bind_sizes(part, sizes);
  }
  return result;
}

Function substitute(const Function& function, const Substitution& substitution) {
  Function result = with_blocks(function, [&](Block block) {
    for (Node& node : block.nodes) {
      substitute_operation(node.operation, substitution);
      substitute_values(node.results, substitution);
    }
    return block;
  });
  rename(result.name, substitution.functions);
  substitute_values(result.parameters, substitution);
  rename_uses(result.body, substitution.values);
  return result;
}

std::vector<Function> copy_function(const Program& program, const std::string& name) {
  NameSupply names;
  for (const Function& function : program.functions) {
    names.reserve(function.name);
    for (const auto& [value_name, value] : values_of(function)) names.reserve(value_name);
    for (const std::string& size : sizes_of(function)) names.reserve(size);
  }
  const std::vector<const Function*> originals = functions_reached(program, name);
  Renaming functions;
  for (const Function* original : originals)
    functions.emplace(original->name, names.fresh(original->name));

  std::vector<Function> copies;
  for (const Function* original : originals) {
    Substitution fresh{.functions = functions};
    for (const auto& [value_name, value] : values_of(*original))
      fresh.values.emplace(value_name, names.fresh(value_name));
    for (const std::string& size : sizes_of(*original))
      fresh.sizes.emplace(size, variable(names.fresh(size)));
    copies.push_back(substitute(*original, fresh));
  }
  return copies;
}

}  // namespace hone
