#include "compiler/graph/verify.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "compiler/graph/text.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/verify.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

using Values = std::vector<Value>;

void expect(bool holds, std::string_view rule) {
  if (!holds) throw InputError("{}", rule);
}

void expect_matches(const Values& actual, const Values& wanted, std::string_view what) {
  if (actual.size() != wanted.size()) {
    throw InputError("expected {} {}s, but there are {}", wanted.size(), what, actual.size());
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (may_match(actual[i], wanted[i])) continue;
    throw InputError("{} {} must be {}, but is {}", what, i + 1, type_text(wanted[i]),
                     type_text(actual[i]));
  }
}

bool is_tensor(const Value& value) { return !value.signature; }

bool is_one_element(const Value& value, DType dtype) {
  return is_tensor(value) && value.type.dtype == dtype && element_count(value.type.shape) == 1;
}

bool have_types(const Values& values, const std::vector<TensorType>& types) {
  return std::ranges::all_of(values, is_tensor) &&
         std::ranges::equal(values, types, {}, &Value::type);
}

Values with_rows_from(size_t first, Values values) {
  for (Value& value : std::span(values).subspan(first)) value = row_of(value);
  return values;
}

struct NodeRules {
  const Values& args;
  const Values& results;

  void operator()(const Constant& constant) const {
    expect(args.empty() && have_types(results, {type_of(constant.tensor)}),
           "a constant has one result, of its type");
  }

  void operator()(const KernelCall& call) const {
    verify(call.kernel);
    std::vector<TensorType> inputs;
    std::vector<TensorType> outputs;
    for (const Input& input : call.kernel.inputs) inputs.push_back(input.type);
    for (const std::string& output : call.kernel.outputs)
      outputs.push_back(call.kernel.type_of(output));
    expect(have_types(args, inputs) && have_types(results, outputs),
           "a kernel's arguments and results have the types of its inputs and outputs");
  }

  void operator()(const Reshape& /*reshape*/) const {
    expect(args.size() == 1 && results.size() == 1 && is_tensor(args[0]) && is_tensor(results[0]),
           "a reshape takes a tensor and gives one");
    const auto flat = [](const Value& value) {
      return Value{"", {value.type.dtype, {element_count(value.type.shape)}}};
    };
    if (!may_match(flat(args[0]), flat(results[0]))) {
      throw InputError("{} cannot be reshaped to {}", type_text(args[0]), type_text(results[0]));
    }
  }

  void operator()(const BindSize& /*bind*/) const {
    expect(args.size() == 1 && is_one_element(args[0], DType::i64) && results.empty(),
           "a size comes from an i64 tensor of one element");
  }

  void operator()(const Require& require) const {
    expect(args.empty() && results.empty() && require.condition->dtype == DType::boolean &&
               loads_of(require.condition).empty(),
           "a requirement is a condition on sizes, and has no result");
  }

  void operator()(const If& /*choice*/) const {
    expect(args.size() == 1 && is_one_element(args[0], DType::boolean),
           "a condition must be a bool of one element; `where` chooses element by element");
  }

  void operator()(const Repeat& loop) const {
    expect(loop.turns->dtype == DType::i64 && loads_of(loop.turns).empty(),
           "a loop's turns are an i64 expression of sizes");
    expect(args.size() == loop.parameters.size() && loop.carried <= args.size() &&
               loop.carried <= results.size(),
           "a loop has a parameter for each argument, and a result for each carried one");
    expect(std::ranges::all_of(args, is_tensor) && std::ranges::all_of(results, is_tensor),
           "a loop takes and gives only tensors");
    expect(!loop.is_conditional ||
               (loop.carried > 0 && is_one_element(loop.parameters[0], DType::boolean)),
           "a loop's condition must be a carried bool of one element");
    expect_matches(with_rows_from(loop.carried, args), loop.parameters, "argument");
    for (size_t i = loop.carried; i < args.size(); ++i) {
      expect(loop.parameters[i].type == row_of(args[i]).type,
             "a loop's row has the type of its argument, less the first axis");
    }
  }

  void operator()(const Call& /*call*/) const {}

  void operator()(const Closure& /*closure*/) const {
    expect(results.size() == 1 && !is_tensor(results[0]), "a closure has a function's type");
  }

  void operator()(const CallClosure& /*call*/) const {
    const std::optional<Signature> signature = args.empty() ? std::nullopt : args[0].signature;
    if (!signature) throw InputError("only a function can be called");
    expect_matches({args.begin() + 1, args.end()}, signature->parameters, "argument");
    expect_matches(results, signature->results, "result");
  }

  void operator()(const HostCall& /*call*/) const {
    expect(std::ranges::all_of(args, is_tensor) && std::ranges::all_of(results, is_tensor),
           "a host function takes and gives only tensors");
  }

  void operator()(const Sort& sort) const {
    expect(args.size() == 1 && sort.axis < args[0].type.shape.size() && results.size() == 2 &&
               results[0].type.shape.size() == args[0].type.shape.size(),
           "a sort takes a tensor that has its axis, and gives values and places of the same rank");
    TensorType kept = args[0].type;
    kept.shape[sort.axis] = results[0].type.shape[sort.axis];
    expect(have_types(results, {kept, {DType::i64, kept.shape}}),
           "a sort's values and i64 places differ from its argument only along its axis");
  }

  void operator()(const NonMaxSuppression& /*suppression*/) const {
    const Expr any = variable("_");
    expect(args.size() == 5 && is_one_element(args[2], DType::i64) &&
               is_one_element(args[3], DType::f32) && is_one_element(args[4], DType::f32),
           "suppression takes boxes, scores, an i64 count and two f32 thresholds");
    expect_matches({args[0], args[1]},
                   {{"", {DType::f32, {any, any, 4}}}, {"", {DType::f32, {any, any, any}}}},
                   "argument");
    expect_matches(results, {{"", {DType::i64, {any, 3}}}}, "result");
  }
};

class FunctionVerifier {
 public:
  explicit FunctionVerifier(const Program& program) : program_(program) {}

  void verify(const Function& function) {
    Scope scope;
    const Values results = verify_block(function.body, scope, function.parameters);
    expect(function.name != "main" || (std::ranges::all_of(function.parameters, is_tensor) &&
                                       std::ranges::all_of(results, is_tensor)),
           "it can take and give only tensors");
  }

 private:
  struct Scope {
    std::map<std::string, Value> values;
    std::set<std::string> sizes;
    std::vector<std::string> sizes_in_order;

    bool bind(const std::string& size) {
      if (!sizes.insert(size).second) return false;
      sizes_in_order.push_back(size);
      return true;
    }

    Values find(const std::vector<std::string>& names) const {
      Values found;
      for (const std::string& name : names) {
        if (!values.contains(name)) throw InputError("the value '{}' is not in scope", name);
        found.push_back(values.at(name));
      }
      return found;
    }

    template <typename Names>
    void expect_bound(const Names& names) const {
      for (const std::string& size : names) {
        if (!sizes.contains(size)) throw InputError("nothing gives the size '{}' a value", size);
      }
    }
  };

  void define(const Values& values, bool binds_sizes, Scope& scope) {
    for (const Value& value : values) {
      if (!defined_.insert(value.name).second)
        throw InputError("'{}' is defined twice", value.name);
      scope.values.emplace(value.name, value);
      require_within_limits(value.type);
      for (const Expr& extent : value.type.shape) {
        if (binds_sizes && extent->op == Op::variable) scope.bind(extent->name);
      }
    }
    for (const Value& value : values) {
      for (const Expr& extent : value.type.shape) scope.expect_bound(variables_of(extent));
    }
  }

  Values verify_block(const Block& block, Scope& scope, const Values& parameters = {}) {
    const size_t outer_sizes = scope.sizes_in_order.size();
    define(parameters, true, scope);
    for (const Node& node : block.nodes) {
      const Values args = scope.find(node.args);
      verify_node(node, args);
      if (const auto* call = std::get_if<KernelCall>(&node.operation)) {
        scope.expect_bound(sizes_of(call->kernel));
      } else if (const auto* require = std::get_if<Require>(&node.operation)) {
        scope.expect_bound(variables_of(require->condition));
      } else if (const auto* bind = std::get_if<BindSize>(&node.operation)) {
        if (!scope.bind(bind->size)) throw InputError("the size '{}' is bound twice", bind->size);
      } else if (const auto* choice = std::get_if<If>(&node.operation)) {
        expect_matches(verify_block(choice->then_branch, scope), node.results, "result");
        expect_matches(verify_block(choice->else_branch, scope), node.results, "result");
      } else if (const auto* loop = std::get_if<Repeat>(&node.operation)) {
        verify_body(*loop, node, scope);
      } else if (const std::string* callee = function_named_by(node)) {
        verify_callee(*callee, node, args);
      }
      define(node.results, binds_result_sizes(node), scope);
    }
    Values results = scope.find(block.results);
    for (const Node& node : block.nodes) {
      for (const Value& result : node.results) scope.values.erase(result.name);
    }
    for (const Value& parameter : parameters) scope.values.erase(parameter.name);
    for (; scope.sizes_in_order.size() > outer_sizes; scope.sizes_in_order.pop_back())
      scope.sizes.erase(scope.sizes_in_order.back());
    return results;
  }

  void verify_body(const Repeat& loop, const Node& node, Scope& scope) {
    scope.expect_bound(variables_of(loop.turns));
    Values given = verify_block(loop.body, scope, loop.parameters);
    expect_matches(given, with_rows_from(loop.carried, node.results), "result");
    Values carried = loop.parameters;
    given.resize(loop.carried);
    carried.resize(loop.carried);
    expect_matches(given, carried, "carried value");
  }

  void verify_callee(const std::string& name, const Node& node, Values args) const {
    const Function* callee = find_function(program_, name);
    if (callee == nullptr) throw InputError("there is no function '{}'", name);
    Values results = node.results;
    if (std::holds_alternative<Closure>(node.operation)) {
      const Signature signature = results[0].signature.value_or(Signature());
      args.insert(args.end(), signature.parameters.begin(), signature.parameters.end());
      results = signature.results;
    }
    expect_matches(args, callee->parameters, "argument");
    expect_matches(results, Scope{.values = values_of(*callee)}.find(callee->body.results),
                   "result");
  }

  const Program& program_;
  std::set<std::string> defined_;
};

}  // namespace

bool may_match(const Value& a, const Value& b) {
  if (a.signature && b.signature) {
    return std::ranges::equal(a.signature->parameters, b.signature->parameters, may_match) &&
           std::ranges::equal(a.signature->results, b.signature->results, may_match);
  }
  const auto may_equal = [](const Expr& x, const Expr& y) {
    return !x.as_integer() || !y.as_integer() || x == y;
  };
  return is_tensor(a) && is_tensor(b) && a.type.dtype == b.type.dtype &&
         std::ranges::equal(a.type.shape, b.type.shape, may_equal);
}

void verify_node(const Node& node, const Values& args) {
  std::visit(NodeRules{args, node.results}, node.operation);
}

void verify(const Program& program) {
  if (program.functions.size() > limits::functions)
    throw InputError("a program may have at most {} functions", limits::functions);
  for (const Function& function : program.functions) {
    try {
      expect(find_function(program, function.name) == &function, "it is defined twice");
      FunctionVerifier(program).verify(function);
    } catch (const InputError& error) {
      throw InputError("function '{}': {}", function.name, error.what());
    }
  }
}

}  // namespace hone
