#include "compiler/graph/rename.h"

#include <algorithm>

#include "compiler/graph/walk.h"
#include "compiler/kernel/sizes.h"
#include "runtime/error.h"

namespace hone {
namespace {

void add_size(const std::string& size, std::vector<std::string>& sizes) {
  if (std::ranges::find(sizes, size) == sizes.end()) sizes.push_back(size);
}

void add_sizes(const std::vector<Value>& values, std::vector<std::string>& sizes) {
  for (const Value& value : values) {
    if (value.signature) {
      add_sizes(value.signature->parameters, sizes);
      add_sizes(value.signature->results, sizes);
    }
    for (const Expr& extent : value.type.shape) {
      if (extent->op == Op::variable) add_size(extent->name, sizes);
    }
  }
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
    if (!sizes.empty()) kernel_call->kernel = bind_sizes(kernel_call->kernel, sizes);
  } else if (auto* bind = std::get_if<BindSize>(&operation)) {
    const Expr size = substitute(variable(bind->size), sizes);
    HONE_CHECK(size->op == Op::variable);
    bind->size = size->name;
  } else if (auto* require = std::get_if<Require>(&operation)) {
    require->condition = substitute(require->condition, sizes);
  } else if (auto* call = std::get_if<Call>(&operation)) {
    rename(call->function, substitution.functions);
  } else if (auto* closure = std::get_if<Closure>(&operation)) {
    rename(closure->function, substitution.functions);
  }
}

}  // namespace

std::vector<std::string> sizes_of(const Function& function) {
  std::vector<std::string> sizes;
  add_sizes(function.parameters, sizes);
  for_each_node(function.body, [&](const Node& node) {
    if (const auto* bind = std::get_if<BindSize>(&node.operation)) add_size(bind->size, sizes);
    add_sizes(node.results, sizes);
  });
  return sizes;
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
