#include "compiler/frontend/builder.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

#include "compiler/graph/loop_types.h"
#include "compiler/graph/rename.h"
#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/check_indices.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "compiler/kernel/verify.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

using Values = FunctionBuilder::Values;

std::vector<std::string> names_of(const Values& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Value& value : values) names.push_back(value.name);
  return names;
}

/// Binds the sizes that stand alone in `parameters`, and checks the arguments against them.
void match_arguments(const Values& parameters, const Values& args, Bindings& sizes) {
  if (args.size() != parameters.size()) {
    throw InputError("expected {} argument{}, but got {}", parameters.size(),
                     parameters.size() == 1 ? "" : "s", args.size());
  }
  for (size_t i = 0; i < args.size(); ++i)
    bind_lone_sizes(parameters[i].type.shape, args[i].type.shape, sizes);
  for (size_t i = 0; i < args.size(); ++i) {
    const Value wanted = bind_sizes(parameters[i], sizes);
    if (may_match(args[i], wanted)) continue;
    throw InputError("argument {} must be {}, but is {}", i + 1, type_text(wanted),
                     type_text(args[i]));
  }
}

}  // namespace

FunctionBuilder::FunctionBuilder(std::string name, NameSupply names)
    : function_{std::move(name)}, names_(std::move(names)) {}

Value FunctionBuilder::parameter(Value value) {
  if (!function_.body.nodes.empty()) throw InputError("parameters come before all else");
  if (kept_names_.contains(value.name)) value.name = names_.fresh(value.name);
  kept_names_.insert(value.name);
  names_.reserve(value.name);
  note_sizes({value});
  return function_.parameters.emplace_back(std::move(value));
}

void FunctionBuilder::note_sizes(const Values& values) {
  for (const Value& value : values) {
    for (const Expr& extent : value.type.shape) {
      if (extent->op != Op::variable) continue;
      sizes_.insert(extent->name);
      names_.reserve(extent->name);
    }
  }
}

void FunctionBuilder::require_sizes(const Values& values) const {
  for (const Value& value : values) {
    for (const Expr& extent : value.type.shape) {
      for (const std::string& size : variables_of(extent)) {
        if (!has_size(size)) throw InputError("nothing gives the size '{}' a value", size);
      }
    }
  }
}

void FunctionBuilder::append(Node node) {
  if (const auto* bind = std::get_if<BindSize>(&node.operation)) {
    if (!sizes_.insert(bind->size).second)
      throw InputError("the size '{}' already has a value", bind->size);
    names_.reserve(bind->size);
  }
  if (binds_result_sizes(node)) note_sizes(node.results);
  require_sizes(node.results);
  function_.body.nodes.push_back(std::move(node));
}

Values FunctionBuilder::add(Operation operation, const Values& args, Values results) {
  const auto* call = std::get_if<KernelCall>(&operation);
  for (Value& result : results)
    result.name = names_.fresh(call == nullptr ? "v" : call->kernel.name);
  Node node{std::move(operation), names_of(args), results};
  verify_node(node, args);
  append(std::move(node));
  return results;
}

Value FunctionBuilder::constant(const Tensor& tensor) {
  return add(Constant{tensor}, {}, {{"", type_of(tensor)}})[0];
}

Value FunctionBuilder::scalar(const Expr& value) {
  if (value->op != Op::constant) {
    const Kernel kernel{"scalar", {}, {{"y", {}, value}}, {"y"}};
    return add(KernelCall{kernel}, {}, {{"", {value->dtype, {}}}})[0];
  }
  const Tensor tensor(value->dtype, {});
  set_element(tensor, 0, value);
  return constant(tensor);
}

Values FunctionBuilder::apply(std::string_view name, const Values& args,
                              const ops::Attributes& attributes) {
  ops::Expansion expansion = ops::expand_operator(
      name, args, attributes, [&](const std::string& hint) { return names_.fresh(hint); });
  for (Node& node : expansion.nodes) append(std::move(node));
  return expansion.results;
}

Value FunctionBuilder::coerce(const Value& value, const TensorType& type) {
  if (!may_match(value, {"", type}))
    throw InputError("expected {}, but this is {}", to_text(type), type_text(value));
  if (value.type == type) return value;
  Expr fits = integer_constant(DType::boolean, 1);
  for (size_t i = 0; i < type.shape.size(); ++i)
    fits = fits & equal(value.type.shape[i], type.shape[i]);
  fits = simplify(fits);
  const std::string message = fmt::format("{} must be {}", to_text(value.type), to_text(type));
  if (fits.as_integer() == 0) throw InputError("{}, which it never is", message);
  add(Require{fits, message}, {}, {});
  return add(Reshape{}, {value}, {{"", type}})[0];
}

Values FunctionBuilder::call(const Kernel& kernel, const Values& args, Bindings sizes,
                             Indices indices) {
  verify(kernel);
  const std::vector<std::string> wanted = sizes_of(kernel);
  for (const auto& [size, value] : sizes) {
    if (std::ranges::count(wanted, size) == 0)
      throw InputError("'{}' has no size '{}'", kernel.name, size);
  }
  Values parameters;
  for (const Input& input : kernel.inputs) parameters.push_back({input.name, input.type});
  match_arguments(parameters, args, sizes);
  for (const std::string& size : wanted) {
    if (!sizes.contains(size))
      throw InputError("no argument shows the size '{0}'; pass it as {0}=...", size);
  }

  Kernel bound = bind_sizes(kernel, sizes);
  verify(bound);
  if (indices == Indices::checked) bound = check_indices(bound);
  Values fitted;
  for (size_t i = 0; i < args.size(); ++i) fitted.push_back(coerce(args[i], bound.inputs[i].type));
  Values results;
  for (const std::string& output : bound.outputs) results.push_back({"", bound.type_of(output)});
  return add(KernelCall{std::move(bound)}, fitted, results);
}

/// The sizes that a closure's signature has of its own must not be taken for this function's.
Value FunctionBuilder::with_fresh_sizes(const Value& closure, Bindings sizes) {
  for (const std::string& size : sizes_of(Function{.parameters = {closure}})) {
    if (!sizes.contains(size)) sizes.emplace(size, variable(names_.fresh(size)));
  }
  return bind_sizes(closure, sizes);
}

Values FunctionBuilder::result_types(const Signature& signature, const Values& args,
                                     Bindings sizes) {
  match_arguments(signature.parameters, args, sizes);
  const auto is_known = [&](const std::string& size) { return sizes.contains(size); };
  std::unordered_map<Expr, Expr, ExprHash> unknown;
  Values results = signature.results;
  for (Value& result : results) {
    if (result.signature) result = with_fresh_sizes(result, sizes);
    for (Expr& extent : result.type.shape) {
      if (std::ranges::all_of(variables_of(extent), is_known)) {
        extent = simplify(substitute(extent, sizes));
      } else {
        if (!unknown.contains(extent)) unknown.emplace(extent, variable(names_.fresh("n")));
        extent = unknown.at(extent);
      }
    }
  }
  return results;
}

Values FunctionBuilder::call(const std::string& function, const Signature& signature,
                             const Values& args) {
  return add(Call{function}, args, result_types(signature, args, {}));
}

Value FunctionBuilder::closure(const std::string& function, const Signature& signature,
                               const Values& args) {
  const auto rest =
      signature.parameters.begin() + std::min(std::ssize(args), std::ssize(signature.parameters));
  Bindings sizes;
  match_arguments({signature.parameters.begin(), rest}, args, sizes);
  Signature left{{rest, signature.parameters.end()}, signature.results};
  for (Value& value : left.parameters) value.name.clear();
  for (Value& value : left.results) value.name.clear();
  return add(Closure{function}, args, {with_fresh_sizes({.signature = left}, sizes)})[0];
}

Values FunctionBuilder::call(const Value& closure, const Values& args) {
  if (!closure.signature) throw InputError("only a function can be called");
  Bindings own;
  for (const std::string& size : sizes_) own.emplace(size, variable(size));
  Values all = args;
  all.insert(all.begin(), closure);
  return add(CallClosure{}, all, result_types(*closure.signature, args, own));
}

Values FunctionBuilder::choose(const Value& condition, const std::function<Values()>& then_branch,
                               const std::function<Values()>& else_branch) {
  verify_node({If{}, {condition.name}, {}}, {condition});
  const auto build = [&](const std::function<Values()>& branch, Block& block) {
    const std::set<std::string> outer_sizes = sizes_;
    std::swap(block, function_.body);
    Values results = branch();
    std::swap(block, function_.body);
    block.results = names_of(results);
    sizes_ = outer_sizes;
    return results;
  };
  If choice;
  Values results = build(then_branch, choice.then_branch);
  const Values others = build(else_branch, choice.else_branch);
  if (results.size() != others.size()) {
    throw InputError("one branch gives {} values and the other {}", results.size(), others.size());
  }
  const auto is_outer = [&](const std::string& size) { return has_size(size); };
  for (size_t i = 0; i < results.size(); ++i) {
    const Value& other = others[i];
    for (size_t dim = 0; dim < std::min(results[i].type.shape.size(), other.type.shape.size());
         ++dim) {
      Expr& extent = results[i].type.shape[dim];
      if (extent != other.type.shape[dim] || !std::ranges::all_of(variables_of(extent), is_outer)) {
        extent = variable(names_.fresh("n"));
      }
    }
    if (!may_match(results[i], other)) {
      throw InputError("one branch gives {} and the other {}", type_text(results[i]),
                       type_text(other));
    }
  }
  return add(std::move(choice), {condition}, results);
}

Values FunctionBuilder::repeat(Repeat loop, const Values& args,
                               const std::function<Values(const Values&)>& body) {
  for (Value& parameter : loop.parameters) parameter.name = names_.fresh("v");
  verify_node({loop, names_of(args), Values(loop.carried)}, args);
  const std::set<std::string> outer_sizes = sizes_;
  note_sizes(loop.parameters);
  require_sizes(loop.parameters);
  std::swap(loop.body, function_.body);
  Values given = body(loop.parameters);
  if (given.size() < loop.carried)
    throw InputError("the loop carries {} values, but its body gives {}", loop.carried,
                     given.size());
  for (size_t i = 0; i < loop.carried; ++i) {
    if (may_match(given[i], loop.parameters[i])) continue;
    throw InputError("carried value {} must be {}, but is {}", i + 1, type_text(loop.parameters[i]),
                     type_text(given[i]));
  }
  if (std::ranges::any_of(given, [](const Value& value) { return value.signature.has_value(); }))
    throw InputError("a loop gives only tensors");
  std::swap(loop.body, function_.body);
  loop.body.results = names_of(given);
  sizes_ = outer_sizes;
  const auto is_outer = [&](const std::string& size) { return has_size(size); };
  Values results;
  for (const TensorType& type :
       hone::result_types(loop, given, is_outer, [&] { return variable(names_.fresh("n")); }))
    results.push_back({"", type});
  return add(std::move(loop), args, results);
}

bool FunctionBuilder::declare(Values& results, const Values& types) {
  if (function_.body.nodes.empty()) return false;
  Node& last = function_.body.nodes.back();
  const bool is_open = binds_result_sizes(last) || std::holds_alternative<Closure>(last.operation);
  if (!is_open || last.results != results || !std::ranges::equal(results, types, may_match))
    return false;
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = {results[i].name, types[i].type, types[i].signature};
  note_sizes(results);
  require_sizes(results);
  last.results = results;
  return true;
}

void FunctionBuilder::suggest_name(const Value& value, const std::string& name) {
  const bool is_named = kept_names_.contains(value.name) || suggested_.contains(value.name);
  if (is_named || kept_names_.contains(name)) return;
  kept_names_.insert(name);
  suggested_.emplace(value.name, name);
}

void FunctionBuilder::set_source(size_t first, const SourceNode& source) {
  for (Node& node : std::span(function_.body.nodes).subspan(first)) {
    if (node.sources.empty()) node.sources = {source};
  }
}

Function FunctionBuilder::finish(const Values& results, std::vector<std::string> result_names) {
  require_sizes(function_.parameters);
  function_.body.results = names_of(results);
  result_names.resize(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (result_names[i].empty()) result_names[i] = fmt::format("output_{}", i);
  }
  function_.result_names = std::move(result_names);
  const std::map<std::string, Value> values = values_of(function_);
  std::erase_if(suggested_, [&](const auto& entry) { return values.contains(entry.second); });
  return substitute(function_, {.values = suggested_});
}

}  // namespace hone
