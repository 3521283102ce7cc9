#include "compiler/graph/text.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/graph/builtins.h"
#include "compiler/graph/hex.h"
#include "compiler/graph/rename.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/literal.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/spelling.h"
#include "compiler/kernel/text.h"
#include "runtime/base/hash.h"

namespace hone {
namespace {

using Texts = std::vector<std::string>;

constexpr int64_t max_listed_elements = 16;

std::string join(const Texts& items) { return fmt::to_string(fmt::join(items, ", ")); }

std::string types_text(const std::vector<Value>& values) {
  Texts types;
  for (const Value& value : values) types.push_back(type_text(value));
  return join(types);
}

/// The elements as numbers, unless that would lose the bits of a NaN.
std::optional<std::string> list_text(const Tensor& tensor) {
  Texts elements;
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const Expr element = element_of(tensor, i);
    if (std::isnan(element->real)) return std::nullopt;
    elements.push_back(literal_text(element));
  }
  return "[" + join(elements) + "]";
}

/// The kernels and functions, under names that differ from each other and from the built-in ones.
class Definitions {
 public:
  explicit Definitions(const Program& program) {
    for (const std::string_view name : builtin::all) names_.reserve(std::string(name));
    for (auto code = 0; code <= static_cast<int>(DType::f64); ++code) {
      names_.reserve(std::string(to_string(static_cast<DType>(code))));
    }
    for (const Function& function : program.functions)
      functions_.emplace(function.name, names_.fresh(function.name));
    for (const Function& function : program.functions) {
      for_each_node(function.body, [&](const Node& node) {
        if (const auto* call = std::get_if<KernelCall>(&node.operation)) add(call->kernel);
      });
    }
  }

  const std::string& kernels_text() const { return kernels_text_; }
  const std::string& name_of(const Kernel& kernel) const { return kernels_.at(to_text(kernel)); }
  const std::string& name_of(const std::string& function) const { return functions_.at(function); }

  /// Hands out names that hide no definition.
  const NameSupply& names() const { return names_; }

 private:
  void add(Kernel kernel) {
    const auto [entry, is_new] = kernels_.try_emplace(to_text(kernel));
    if (!is_new) return;
    kernel.name = entry->second = names_.fresh(kernel.name);
    kernels_text_ += to_text(kernel) + "\n";
  }

  NameSupply names_;
  Renaming functions_;
  Renaming kernels_;  ///< By their text.
  std::string kernels_text_;
};

class FunctionPrinter {
 public:
  FunctionPrinter(const Function& function, const Definitions& definitions, Constants constants)
      : function_(function), definitions_(definitions), constants_(constants) {
    // In the text, values share one namespace with sizes and definitions.
    NameSupply supply = definitions.names();
    for (const std::string& size : sizes_of(function)) supply.reserve(size);
    for (const auto& [name, value] : values_of(function)) names_.emplace(name, supply.fresh(name));
  }

  std::string print() {
    const std::map<std::string, Value> values = values_of(function_);
    Texts results;
    for (size_t i = 0; i < function_.body.results.size(); ++i) {
      const std::string label =
          i < function_.result_names.size() ? quote_name(function_.result_names[i]) + ": " : "";
      results.push_back(label + type_text(values.at(function_.body.results[i])));
    }
    return fmt::format("fn {}({}) -> ({}) {{\n{}  return {}\n}}\n",
                       quote_name(definitions_.name_of(function_.name)),
                       declarations(function_.parameters), join(results),
                       statements(function_.body, "  "), results_text(function_.body));
  }

 private:
  Texts uses(const std::vector<std::string>& values) const {
    Texts texts;
    for (const std::string& value : values) texts.push_back(quote_name(names_.at(value)));
    return texts;
  }

  std::string declarations(const std::vector<Value>& values) const {
    Texts texts;
    for (const Value& value : values)
      texts.push_back(quote_name(names_.at(value.name)) + ": " + type_text(value));
    return join(texts);
  }

  std::string results_text(const Block& block) const {
    const std::string list = join(uses(block.results));
    return block.results.size() == 1 ? list : "(" + list + ")";
  }

  std::string statements(const Block& block, const std::string& indent) {
    std::string text;
    for (const Node& node : block.nodes) {
      indent_ = indent;
      text += indent + (node.results.empty() ? "" : declarations(node.results) + " = ");
      text += std::visit([&](const auto& operation) { return expression(operation, node); },
                         node.operation);
      text += '\n';
    }
    return text;
  }

  std::string call(std::string_view callee, Texts before, const Node& node,
                   const Texts& after = {}) const {
    const Texts args = uses(node.args);
    before.insert(before.end(), args.begin(), args.end());
    before.insert(before.end(), after.begin(), after.end());
    return fmt::format("{}({})", quote_name(callee), join(before));
  }

  std::string expression(const Constant& constant, const Node& node) const {
    const Tensor& tensor = constant.tensor;
    const bool is_short = tensor.element_count() <= max_listed_elements;
    std::optional<std::string> data = is_short ? list_text(tensor) : std::nullopt;
    if (!data)
      data = is_short || constants_ == Constants::exact ? '"' + to_hex(tensor) + '"' : "...";
    return call(builtin::constant, {*data}, node);
  }

  std::string expression(const KernelCall& kernel_call, const Node& node) const {
    Bindings inferred;
    for (const Input& input : kernel_call.kernel.inputs)
      bind_lone_sizes(input.type.shape, input.type.shape, inferred);
    Texts sizes;
    for (const std::string& size : sizes_of(kernel_call.kernel)) {
      if (!inferred.contains(size)) sizes.push_back(fmt::format("{0}={0}", quote_name(size)));
    }
    return call(definitions_.name_of(kernel_call.kernel), {}, node, sizes);
  }

  std::string expression(const Reshape& /*reshape*/, const Node& node) const {
    return call(builtin::reshaped, {}, node);
  }

  std::string expression(const BindSize& bind, const Node& node) const {
    return fmt::format("size {} = {}", quote_name(bind.size), join(uses(node.args)));
  }

  std::string expression(const Require& require, const Node& node) const {
    return call(builtin::require, {to_text(require.condition), quote_string(require.message)},
                node);
  }

  std::string braced(const Block& block, const std::string& outer) {
    return fmt::format("{{\n{1}{0}  {2}\n{0}}}", outer, statements(block, outer + "  "),
                       results_text(block));
  }

  std::string expression(const If& choice, const Node& node) {
    const std::string outer = indent_;
    return fmt::format("if {} {} else {}", join(uses(node.args)), braced(choice.then_branch, outer),
                       braced(choice.else_branch, outer));
  }

  std::string expression(const Repeat& loop, const Node& node) {
    const std::string outer = indent_;
    Texts items = uses(node.args);
    for (size_t i = 0; i < items.size(); ++i) {
      const Value& parameter = loop.parameters[i];
      items[i] = i < loop.carried ? declarations({parameter}) + " = " + items[i]
                                  : uses({parameter.name})[0] + " in " + items[i];
    }
    const std::string head =
        items.empty() ? "" : (loop.is_conditional ? " while " : " with ") + join(items);
    return fmt::format("for {}{} {}", to_text(loop.turns), head, braced(loop.body, outer));
  }

  std::string expression(const Call& direct, const Node& node) const {
    return call(definitions_.name_of(direct.function), {}, node);
  }

  std::string expression(const Closure& closure, const Node& node) const {
    return call(builtin::bind, {quote_name(definitions_.name_of(closure.function))}, node);
  }

  std::string expression(const CallClosure& /*call*/, const Node& node) const {
    const Texts args = uses(node.args);
    return fmt::format("{}({})", args.at(0), join({args.begin() + 1, args.end()}));
  }

  std::string expression(const HostCall& host, const Node& node) const {
    const std::string_view returning = node.results.empty() ? builtin::debug : builtin::host;
    return call(host.fills_results ? builtin::host_fill : returning, {quote_string(host.name)},
                node);
  }

  std::string expression(const Sort& sort, const Node& node) const {
    return call(builtin::host_sort, {}, node,
                {fmt::format("axis={}, descending={}", sort.axis, sort.descending)});
  }

  std::string expression(const NonMaxSuppression& suppression, const Node& node) const {
    return call(builtin::host_suppress, {}, node,
                {fmt::format("centered={}", suppression.centered)});
  }

  const Function& function_;
  const Definitions& definitions_;
  Constants constants_;
  Renaming names_;
  std::string indent_;  ///< Of the node being printed.
};

}  // namespace

std::string type_text(const Value& value) {
  if (!value.signature) return to_text(value.type);
  return fmt::format("fn({}) -> ({})", types_text(value.signature->parameters),
                     types_text(value.signature->results));
}

std::string to_text(const Program& program, Constants constants) {
  const Definitions definitions(program);
  std::string text = definitions.kernels_text();
  for (const Function& function : program.functions) {
    if (&function != program.functions.data()) text += '\n';
    text += FunctionPrinter(function, definitions, constants).print();
  }
  return text;
}

std::string text_with_weights(const Program& program) {
  std::string text = to_text(program, Constants::abbreviated);
  for (const Function& function : program.functions) {
    for_each_node(function.body, [&](const Node& node) {
      const auto* constant = std::get_if<Constant>(&node.operation);
      if (constant == nullptr) return;
      const std::span<const std::byte> bytes = constant->tensor.bytes();
      text += to_string(content_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
    });
  }
  return text;
}

}  // namespace hone
