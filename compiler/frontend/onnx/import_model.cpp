#include "compiler/frontend/onnx/import_model.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/frontend/onnx/unrounded.h"
#include "compiler/kernel/rename.h"
#include "compiler/kernel/syntax/tokens.h"
#include "runtime/error.h"
#include "runtime/limits.h"

namespace hone::onnx {
namespace {

/// A node without a name goes by that of its first output.
std::string label_of(const Node& node) {
  const auto output = std::ranges::find(node.outputs, false, &std::string::empty);
  if (!node.name.empty() || output == node.outputs.end())
    return fmt::format("node '{}'", node.name);
  return fmt::format("the node that gives '{}'", *output);
}

/// Finds the operators that Hone lacks, in subgraphs and called functions too, and refuses a model
/// that would be past the limits once its functions were inlined.
class Census {
 public:
  explicit Census(const Model& model) : model_(model) { visit(model.graph, 0); }

  void refuse_unsupported() const {
    if (unsupported_.empty()) return;
    std::string report;
    for (const auto& [op, labels] : unsupported_) report += fmt::format("\n  {}: {}", op, labels);
    throw InputError("these operators are not supported (docs/onnx.md lists those that are):{}",
                     report);
  }

 private:
  struct Extent {
    size_t nodes = 0;
    int depth = 0;  ///< Of the subgraphs and functions within it.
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
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* inner = std::get_if<std::shared_ptr<const Graph>>(&attribute))
          include(visit(**inner, depth + 1));
      }
      if (model_.functions.contains(node.op)) {
        const auto [function, is_new] = visited_.try_emplace(node.op);
        if (is_new) function->second = visit(model_.functions.at(node.op).body, depth + 1);
        include(function->second);
      } else if (!operators().contains(node.op)) {
        std::string& labels = unsupported_[node.op];
        labels += (labels.empty() ? "" : ", ") + label_of(node);
      }
    }
    require_shallow(whole.depth);
    if (whole.nodes > limits::nodes)
      throw InputError("with its functions inlined, it has more than {} nodes", limits::nodes);
    return whole;
  }

  const Model& model_;
  std::map<std::string, Extent> visited_;
  std::map<std::string, std::string> unsupported_;
};

/// Runs of other characters become one underscore: "past length + 1" is `past_length_1`.
std::string as_identifier(const std::string& text) {
  if (is_identifier(text)) return text;
  std::string name;
  for (const unsigned char c : text) {
    if (c < 0x80 && std::isalnum(c) != 0) {
      name += static_cast<char>(c);
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return is_identifier(name) ? name : "dim_" + name;
}

/// What names mean in one graph or function body.
struct Scope {
  const Scope* outer = nullptr;
  int64_t opset = 0;
  const Attributes* arguments = nullptr;               ///< Of the function being inlined.
  std::map<std::string, std::optional<Value>> values;  ///< Null for an input left out of its call.

  const std::optional<Value>& find(const std::string& name) const {
    if (const auto found = values.find(name); found != values.end()) return found->second;
    if (outer == nullptr) throw InputError("nothing before it defines '{}'", name);
    return outer->find(name);
  }
};

template <typename T>
const T& supported(const std::variant<Unsupported, T>& value, const char* role,
                   const std::string& name) {
  if (const auto* problem = std::get_if<Unsupported>(&value)) {
    throw InputError("the {} '{}': {} is not supported", role, name, problem->what);
  }
  return std::get<T>(value);
}

class Importer {
 public:
  explicit Importer(const Model& model) : model_(model) {}

  Function import_main() {
    const Graph& graph = model_.graph;
    Function main{.name = "main", .result_names = graph.outputs};
    Scope scope{.opset = model_.opset};
    for (const GraphInput& input : graph.inputs) {
      if (names_.fresh(input.name) != input.name) {
        throw InputError("two inputs are called '{}'", input.name);
      }
    }
    for (const GraphInput& input : graph.inputs) {
      main.parameters.push_back({input.name, type_of(input)});
      scope.values[input.name] = main.parameters.back();
    }
    main.body = emitter_.block([&] { return import_graph(graph, scope); });
    return main;
  }

 private:
  TensorType type_of(const GraphInput& input) {
    const InputType& declared = supported(input.type, "input", input.name);
    TensorType type{declared.dtype, {}};
    for (const Dimension& dimension : declared.shape) {
      const auto* name = std::get_if<std::string>(&dimension);
      type.shape.push_back(name == nullptr ? std::get<int64_t>(dimension)
                                           : size_called(*name, fmt::format("{}_{}", input.name,
                                                                            type.shape.size())));
    }
    require_within_limits(type);
    return type;
  }

  /// Dimensions of one name are one size. One with no name is called after its `place`.
  Expr size_called(const std::string& name, const std::string& place) {
    const bool is_anonymous = name.empty() || name == "?" || name == "None" || name == "-1";
    if (!is_anonymous && sizes_.contains(name)) return sizes_.at(name);
    const Expr size = variable(names_.fresh(as_identifier(is_anonymous ? place : name)));
    return sizes_[name] = size;
  }

  std::vector<Value> import_graph(const Graph& graph, Scope& scope) {
    if (scope.opset > newest_opset) {
      throw InputError(
          "opset {} is newer than {}, the last that Hone knows; export for an older one",
          scope.opset, newest_opset);
    }
    for (const Initializer& initializer : graph.initializers) {
      emitter_.set_name_hint(initializer.name);
      scope.values[initializer.name] =
          emitter_.constant(supported(initializer.value, "initializer", initializer.name));
    }
    for (const Node& node : graph.nodes) {
      try {
        import_node(with_arguments(node, scope), scope);
      } catch (const InputError& error) {
        throw InputError("{}, {}: {}", node.op, label_of(node), error.what());
      }
    }
    std::vector<Value> outputs;
    for (const std::string& name : graph.outputs) {
      const std::optional<Value>& value = scope.find(name);
      if (!value) throw InputError("the output '{}' has no value", name);
      outputs.push_back(*value);
    }
    return outputs;
  }

  /// A reference to an attribute that the caller left out is left out too.
  static Node with_arguments(Node node, const Scope& scope) {
    for (auto& [name, attribute] : std::exchange(node.attributes, {})) {
      const auto* reference = std::get_if<AttributeReference>(&attribute);
      if (reference == nullptr) {
        node.attributes.emplace(name, std::move(attribute));
      } else if (scope.arguments != nullptr && scope.arguments->contains(reference->name)) {
        node.attributes.emplace(name, scope.arguments->at(reference->name));
      }
    }
    return node;
  }

  void import_node(const Node& node, Scope& scope) {
    std::vector<std::optional<Value>> inputs;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : scope.find(name));
    }
    const std::vector<Value> results = model_.functions.contains(node.op)
                                           ? inline_function(node, inputs, scope.opset)
                                           : convert(node, std::move(inputs), scope);
    for (size_t n = 0; n < node.outputs.size(); ++n) {
      if (node.outputs[n].empty()) continue;
      if (n >= results.size()) throw InputError("output {} is not supported", n);
      scope.values[node.outputs[n]] = results[n];
    }
  }

  std::vector<Value> convert(const Node& node, std::vector<std::optional<Value>> inputs,
                             const Scope& scope) {
    emitter_.set_name_hint(node.outputs.empty() || node.outputs[0].empty() ? "t" : node.outputs[0]);
    const std::optional<DType> narrow = unrounded_.widen(node.op, inputs);
    NodeImport import(emitter_, node, scope.opset, std::move(inputs), [&](const Graph& graph) {
      Scope inner{&scope, scope.opset, scope.arguments};
      return import_graph(graph, inner);
    });
    std::vector<Value> results = operators().at(node.op)(import);
    import.refuse_unread();
    if (narrow) results[0] = unrounded_.round(results[0], *narrow);
    return results;
  }

  std::vector<Value> inline_function(const Node& call,
                                     const std::vector<std::optional<Value>>& inputs,
                                     int64_t opset) {
    const LocalFunction& function = model_.functions.at(call.op);
    if (inputs.size() > function.inputs.size()) throw InputError("it has too many inputs");
    if (!inlining_.insert(call.op).second) throw InputError("the function calls itself");
    Attributes arguments = call.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    Scope scope{nullptr, function.opset.value_or(opset), &arguments};
    for (size_t n = 0; n < function.inputs.size(); ++n) {
      scope.values[function.inputs[n]] = n < inputs.size() ? inputs[n] : std::nullopt;
    }
    std::vector<Value> results = import_graph(function.body, scope);
    inlining_.erase(call.op);
    return results;
  }

  const Model& model_;
  NameSupply names_;
  ops::Emitter emitter_{[this](const std::string& hint) { return names_.fresh(hint); }};
  UnroundedValues unrounded_{emitter_};
  std::map<std::string, Expr> sizes_;
  std::set<std::string> inlining_;
};

}  // namespace

Program import_model(const Model& model) {
  Census(model).refuse_unsupported();
  return {{Importer(model).import_main()}};
}

}  // namespace hone::onnx

namespace hone {

Program import_onnx(const std::filesystem::path& path) {
  const onnx::Model model = onnx::read_model(path);
  try {
    return onnx::import_model(model);
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace hone
