#include "compiler/frontend/onnx/import_model.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "compiler/frontend/onnx/census.h"
#include "compiler/frontend/onnx/cuts.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/onnx/input_sizes.h"
#include "compiler/frontend/onnx/old_opsets.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/frontend/onnx/optional_inputs.h"
#include "compiler/frontend/onnx/scope.h"
#include "compiler/frontend/onnx/unrounded.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/random.h"
#include "compiler/ops/shape_mismatch.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"
#include "runtime/base/random_seed.h"

namespace hone::onnx {
namespace {

/// What the nodes of the model's graph, or of a branch, need of its sizes.
struct Needs {
  Bindings sizes;  ///< The namesakes that they relate. The model's graph also has those they fix.
  std::vector<Cut> filled_cuts;

  bool operator==(const Needs&) const = default;
};

using Relations = std::map<const Graph*, Needs>;

/// The outcome of one pass over the model.
struct Import {
  std::variant<Function, Refusal> main;
  Relations relations;
  int refused_nodes = 0;
};

NameSupply names_of_inputs(const Graph& graph) {
  NameSupply names;
  for (const GraphInput& input : graph.inputs) {
    if (names.fresh(input.name) != input.name)
      throw InputError("two inputs are called '{}'", input.name);
  }
  return names;
}

std::optional<Value> value_of(const Meaning& meaning) {
  if (const auto* refusal = std::get_if<Refusal>(&meaning)) throw *refusal;
  const auto* value = std::get_if<Value>(&meaning);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

/// Within a function's body, the name comes after that of the call.
SourceNode source_of(const Node& node, const SourceNodes& outer, bool is_in_function) {
  constexpr size_t longest_name = 256;  // Each graph node that it becomes holds a copy.
  const auto ending = [](const std::string& text) {
    return text.substr(text.size() - std::min(text.size(), size_t{longest_name}));
  };
  const std::string& name =
      node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return {ending(node.op), ending(is_in_function ? outer.at(0).name + "/" + ending(name) : name)};
}

class Importer {
 public:
  Importer(const Model& model, const InputSizes& sizes, NameSupply names, Relations relations,
           Survey* survey = nullptr)
      : model_(model),
        sizes_(sizes),
        names_(std::move(names)),
        relations_(std::move(relations)),
        survey_(survey) {
    emitter_.observe_tests([this](const Expr& test) { tests_.push_back(test); });
  }

  Import run() && {
    try {
      Function main = import_main();
      return {std::move(main), std::move(relations_), refused_nodes_};
    } catch (const Refusal& refusal) {
      return {refusal, std::move(relations_), refused_nodes_};
    }
  }

 private:
  Function import_main() {
    const Graph& graph = model_.graph;
    Function main{.name = "main", .result_names = graph.outputs};
    Scope scope{.graph = &graph, .branch = &graph, .opset = model_.opset};
    for (const auto& [size, earlier] : needs_of(graph).sizes)
      emitter_.respell(size, emitter_.respelled(earlier));
    for (const auto& [size, first] : sizes_.namesakes()) {
      if (is_free(size) && is_free(first)) main.namesakes[size] = first;
    }
    for (const GraphInput& input : graph.inputs) {
      if (const auto* problem = std::get_if<Unsupported>(&input.type)) {
        scope.values[input.name] =
            Refusal("the input '{}': {} is not supported", input.name, problem->what);
        continue;
      }
      Value parameter{input.name, sizes_.type_of(input.name)};
      for (Expr& extent : parameter.type.shape) extent = emitter_.respelled(extent);
      require_within_limits(parameter.type);
      scope.values[input.name] = main.parameters.emplace_back(parameter);
      if (survey_ != nullptr) survey_->types[input.name] = sizes_.merged(parameter.type);
    }
    for (const auto& [name, value] : graph.initializers) {
      const auto* tensor = std::get_if<Tensor>(&value);
      if (tensor != nullptr && scope.values.contains(name)) main.defaults.emplace(name, *tensor);
    }
    main.body = emitter_.block([&] { return results_of(scope); });
    if (seed_) {
      const Tensor unset(DType::i64, {});
      unset.elements<int64_t>()[0] = unset_seed;
      main.defaults.emplace(main.parameters.emplace_back(*seed_).name, unset);
    }
    return main;
  }

  std::vector<Value> results_of(Scope& scope) {
    import_nodes(scope);
    if (survey_ != nullptr && scope.graph == &model_.graph) return {};
    std::vector<Value> results;
    for (const std::string& name : scope.graph->outputs) {
      const std::optional<Value> value = value_of(scope.find(name));
      if (!value) throw InputError("the output '{}' has no value", name);
      if (encodings_.packed.contains(value->name))
        throw InputError("the output '{}' holds 4-bit integers, which is not supported", name);
      if (sequences_.contains(value->name) && scope.graph == &model_.graph)
        throw InputError("the output '{}' is a sequence, which is not supported", name);
      results.push_back(emitter_.respelled(*value));
      tests_.clear();  // Respelling relates nothing new, least of all in what follows the branch.
    }
    return results;
  }

  /// A branch, or a loop's body.
  std::vector<Value> import_subgraph(const Graph& graph, const std::vector<Value>& inputs,
                                     const std::optional<Value>& turn, const Scope& outer,
                                     std::string context) {
    // A body is imported again whenever a carried shape changes, and so are the loops within it.
    if ((subgraph_nodes_ += graph.nodes.size() + 1) > limits::nodes)
      throw InputError("its loops take more than {} nodes to settle their shapes", limits::nodes);
    Scope scope{&graph,     &graph, &outer, outer.opset, outer.arguments, std::move(context),
                outer.turns};
    if (turn) scope.turns.push_back(*turn);
    if (turn && inputs.size() != graph.inputs.size())
      throw InputError("its body must have {} inputs, not {}", inputs.size(), graph.inputs.size());
    for (size_t n = 0; n < inputs.size(); ++n) {
      // A body may declare the turn's number and the condition as lists of one.
      const auto* declared = std::get_if<InputType>(&graph.inputs[n].type);
      const bool is_list = n < 2 && declared != nullptr && declared->shape.size() == 1;
      scope.values[graph.inputs[n].name] =
          is_list && inputs[n].type.shape.empty() ? emitter_.reshape(inputs[n], {1}) : inputs[n];
    }
    for (const auto& [size, earlier] : needs_of(graph).sizes) require_equal(size, earlier);
    tests_.clear();
    return results_of(scope);
  }

  /// See `NodeImport::random_key`.
  Value random_key(const Scope& scope, std::optional<int64_t> own_seed) {
    ++random_nodes_;
    if (!own_seed && !seed_) seed_ = {seed_name_, {DType::i64}};
    const auto split = [&](const Value& key, const Value& number) {
      return ops::apply(emitter_, "split_key", {key, number},
                        [](const ops::Index& x) { return ops::split_key(x[0], x[1]); });
    };
    const auto literal = [&](int64_t value) { return emitter_.call(ops::full({}, value), {}); };
    Value key = own_seed ? split(literal(*own_seed), literal(0))
                         : split(split(seed_.value(), literal(0)), literal(random_nodes_));
    for (const Value& turn : scope.turns) key = split(key, turn);
    return key;
  }

  void import_nodes(Scope& scope) {
    if (scope.opset > newest_opset) {
      throw InputError(
          "opset {} is newer than {}, the last that Hone knows; export for an older one",
          scope.opset, newest_opset);
    }
    for (const auto& [name, value] : scope.graph->initializers) {
      if (scope.values.contains(name)) continue;  // It is an input's default.
      emitter_.set_name_hint(name);
      if (const auto* problem = std::get_if<Unsupported>(&value)) {
        scope.values[name] = Refusal("{}the initializer '{}': {} is not supported", scope.context,
                                     name, problem->what);
      } else if (const auto* packed = std::get_if<PackedTensor>(&value)) {
        const Value bytes = emitter_.constant(packed->bytes);
        encodings_.packed[bytes.name] = {bytes, packed->shape, 4, packed->is_signed};
        scope.values[name] = bytes;
      } else {
        scope.values[name] = emitter_.constant(std::get<Tensor>(value));
      }
    }
    scope.roundings = find_roundings(*scope.graph, scope.graph == &model_.graph);
    const SourceNodes outer = emitter_.set_sources({});
    for (const Node& node : scope.graph->nodes) {
      emitter_.set_sources({source_of(node, outer, scope.arguments != nullptr)});
      const int64_t random_before = random_nodes_;
      std::vector<Meaning> results = meanings_of(node, scope);
      if (survey_ != nullptr && scope.graph == &model_.graph)
        note_in_survey(node, results, random_nodes_ > random_before);
      for (size_t n = 0; n < node.outputs.size(); ++n) scope.values[node.outputs[n]] = results[n];
      note_needs(*scope.branch);
    }
    emitter_.set_sources(outer);
  }

  /// Goes on past a node that is refused, with the types that the model declares for its outputs.
  void note_in_survey(const Node& node, std::vector<Meaning>& results, bool is_random) {
    const auto is_refusal = [](const Meaning& each) {
      return std::holds_alternative<Refusal>(each);
    };
    const bool is_refused = std::ranges::any_of(results, is_refusal);
    survey_->is_compiled.push_back(!is_refused && !is_random);
    for (size_t n = 0; n < node.outputs.size(); ++n) {
      const auto declared = model_.graph.declared.find(node.outputs[n]);
      if (is_refused && declared != model_.graph.declared.end())
        results[n] =
            emitter_.parameter(sizes_.like(declared->second, [&] { return emitter_.new_size(); }));
      const auto* value = std::get_if<Value>(&results[n]);
      if (value != nullptr && !sequences_.contains(value->name) &&
          !encodings_.packed.contains(value->name))
        survey_->types[node.outputs[n]] = sizes_.merged(value->type);
    }
  }

  /// One for each of the node's outputs.
  std::vector<Meaning> meanings_of(const Node& node, Scope& scope) {
    const std::string context = fmt::format("{}{}, {}: ", scope.context, node.op, label_of(node));
    const auto refuse = [&](const Refusal& refusal) {
      ++refused_nodes_;
      return std::vector<Meaning>(node.outputs.size(), refusal);
    };
    try {
      std::vector<Meaning> results =
          model_.functions.contains(node.op)
              ? inline_function(scope.with_arguments(node), scope, context)
              : convert(scope.with_arguments(node), scope, context);
      for (size_t n = results.size(); n < node.outputs.size(); ++n) {
        if (!node.outputs[n].empty()) throw InputError("output {} is not supported", n);
        results.emplace_back(LeftOut{});
      }
      return results;
    } catch (const Refusal& refusal) {
      return refuse(refusal);
    } catch (const InputError& error) {
      Refusal refusal("{}{}", context, error.what());
      if (dynamic_cast<const ops::ShapeMismatch*>(&error) != nullptr)
        refusal.cause = Refusal::Cause::shape_mismatch;
      return refuse(refusal);
    }
  }

  std::vector<Meaning> convert(Node node, Scope& scope, const std::string& context) {
    if (!operators().contains(node.op)) {
      Refusal refusal("{}the operator is not supported", context);
      refusal.cause = Refusal::Cause::missing_operator;
      throw Refusal(refusal);
    }
    emitter_.set_name_hint(node.outputs.empty() || node.outputs[0].empty() ? "t" : node.outputs[0]);
    std::vector<std::optional<Value>> inputs;
    for (const std::string& name : node.inputs) inputs.push_back(value_of(scope.find(name)));
    const std::optional<DType> narrow = unrounded_.widen(node.op, inputs);
    for (std::optional<Value>& input : inputs) {
      if (input) input = respelled(*input, *scope.branch);
    }
    upgrade_old_node(scope.opset, node, inputs, emitter_);
    const auto import_graph = [&](const Graph& graph, const auto& args, const auto& turn) {
      return import_subgraph(graph, args, turn, scope, context);
    };
    const auto key = [&](std::optional<int64_t> seed) { return random_key(scope, seed); };
    const auto fix_size = [&](const std::string& size, int64_t value) {
      if (scope.branch == &model_.graph && sizes_.contains(size) && is_free(size))
        relations_[scope.branch].sizes[size] = value;
    };
    NodeImport import(
        node, scope.opset, std::move(inputs),
        {emitter_, encodings_, scope.answers, sequences_, import_graph, key, fix_size});
    std::vector<Value> results = operators().at(node.op)(import);
    import.refuse_unread();
    if (narrow && !node.outputs.empty())
      results[0] = unrounded_.narrow(results[0], *narrow, scope.roundings.at(node.outputs[0]));
    return {results.begin(), results.end()};
  }

  std::vector<Meaning> inline_function(const Node& call, const Scope& caller,
                                       const std::string& context) {
    const LocalFunction& function = model_.functions.at(call.op);
    if (call.inputs.size() > function.inputs.size()) throw InputError("it has too many inputs");
    Attributes arguments = call.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    Scope scope{.graph = &function.body,
                .branch = caller.branch,
                .opset = function.opset.value_or(caller.opset),
                .arguments = &arguments,
                .context = context,
                .turns = caller.turns};
    for (size_t n = 0; n < function.inputs.size(); ++n)
      scope.values[function.inputs[n]] = caller.find(n < call.inputs.size() ? call.inputs[n] : "");
    import_nodes(scope);
    std::vector<Meaning> results;
    for (const std::string& name : function.body.outputs) results.push_back(scope.find(name));
    return results;
  }

  bool is_free(const std::string& size) const {
    return emitter_.respelled(variable(size)) == variable(size);
  }

  Needs needs_of(const Graph& branch) const {
    return relations_.contains(&branch) ? relations_.at(&branch) : Needs();
  }

  Value respelled(const Value& given, const Graph& branch) {
    const Value value = emitter_.respelled(given);
    const Shape shape = with_filled_cuts(value.type.shape, needs_of(branch).filled_cuts);
    return shape == value.type.shape ? value : emitter_.reshape(value, shape);
  }

  /// Makes two namesakes one size for the rest of the branch, which fails if they differ.
  void require_equal(const std::string& size, const Expr& earlier) {
    const Expr from = emitter_.respelled(variable(size));
    const Expr to = emitter_.respelled(earlier);
    if (from == to) return;
    emitter_.require(equal(from, to),
                     fmt::format("the inputs' dimensions called {} must be equal in this branch",
                                 sizes_.namesakes().at(size)));
    emitter_.respell(from->name, to);
  }

  /// Notes what the last node needs, for the next pass to assume from the start of the branch.
  void note_needs(const Graph& branch) {
    for (const Expr& test : std::exchange(tests_, {})) {
      for (const auto& [size, earlier] : sizes_.related_by(emitter_.respelled(test))) {
        relations_[&branch].sizes[size] = earlier;
        emitter_.respell(size, earlier);
      }
      for (const Cut& cut : cuts_filled_by(test, sizes_.namesakes())) {
        std::vector<Cut>& known = relations_[&branch].filled_cuts;
        if (std::ranges::count(known, cut) == 0) known.push_back(cut);
      }
    }
  }

  const Model& model_;
  const InputSizes& sizes_;
  NameSupply names_;
  Relations relations_;
  Survey* survey_;
  ops::Emitter emitter_{[this](const std::string& hint) { return names_.fresh(hint); }};
  UnroundedValues unrounded_{emitter_};
  Encodings encodings_;
  std::map<std::string, Sequence> sequences_;
  std::string seed_name_ = names_.fresh(std::string(random_seed_input));
  std::optional<Value> seed_;
  int64_t random_nodes_ = 0;
  size_t subgraph_nodes_ = 0;
  std::vector<Expr> tests_;
  int refused_nodes_ = 0;
};

/// Relates only the namesakes that the graph does, unless more of it can be imported with all of
/// them related, as when an `If` compares two to choose a rank.
Import import_with_fewest_relations(const Model& model) {
  NameSupply names = names_of_inputs(model.graph);
  const InputSizes sizes(model.graph.inputs, names);
  const auto pass = [&](const Relations& known) {
    return Importer(model, sizes, names, known).run();
  };
  Relations assumed;
  Import import = pass(assumed);
  while (import.relations != assumed) import = pass(assumed = import.relations);
  if (import.refused_nodes == 0 || sizes.namesakes().empty()) return import;

  Bindings all;
  for (const auto& [size, first] : sizes.namesakes()) all[size] = variable(first);
  Import stricter = pass({{&model.graph, {all}}});
  return stricter.refused_nodes < import.refused_nodes ? stricter : import;
}

}  // namespace

Survey survey_model(const Model& model) {
  list_missing_operators(model);  // It checks the limits.
  NameSupply names = names_of_inputs(model.graph);
  const InputSizes sizes(model.graph.inputs, names);
  Survey survey;
  Relations assumed;
  for (std::optional<Relations> before; std::exchange(before, assumed) != assumed;)
    assumed = Importer(model, sizes, names, assumed, &(survey = {})).run().relations;
  return survey;
}

Program import_model(Model model) {
  const std::string missing_operators = list_missing_operators(model);
  Import import = import_with_fewest_relations(model);
  // Some operands must be constants.
  if (std::holds_alternative<Refusal>(import.main) &&
      std::erase_if(model.graph.inputs, std::mem_fn(&GraphInput::has_initializer)) > 0)
    import = import_with_fewest_relations(model);
  if (auto* main = std::get_if<Function>(&import.main)) return {{std::move(*main)}};
  const Refusal& refusal = std::get<Refusal>(import.main);
  if (refusal.cause == Refusal::Cause::shape_mismatch)
    throw ops::ShapeMismatch("{}", refusal.what());
  if (refusal.cause == Refusal::Cause::other) throw InputError("{}", refusal.what());
  throw InputError(
      "these operators are not supported (docs/onnx.md lists those that are):{}\nHone's provider "
      "for ONNX Runtime can still run the rest of the model; see docs/onnxruntime.md",
      missing_operators);
}

}  // namespace hone::onnx

namespace hone {

Program import_onnx(const std::filesystem::path& path, const IsGiven& is_given) {
  onnx::Model model = onnx::read_model(path);
  onnx::choose_optional_inputs(model, is_given);
  try {
    return onnx::import_model(std::move(model));
  } catch (const ops::ShapeMismatch& error) {
    throw InputError("{}: {}", path.string(), error.what());
  } catch (const InputError& error) {
    throw UnsupportedModel("{}: {}", path.string(), error.what());
  }
}

}  // namespace hone
