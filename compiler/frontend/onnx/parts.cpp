#include "compiler/frontend/onnx/parts.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/frontend/onnx/file/order.h"
#include "compiler/frontend/onnx/import_model.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/flops.h"
#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

/// A crossing takes a few microseconds, in which a core does about so many operations.
constexpr double least_operations = 1 << 16;
constexpr int64_t moderate_size = 64;
/// Of a list of extents or pads.
constexpr int64_t longest_shape = 64;

bool is_like_a_shape(const TensorType& type) {
  const auto is_short = [](const Expr& extent) {
    return extent.as_integer().value_or(INT64_MAX) <= longest_shape;
  };
  return !is_float(type.dtype) && type.shape.size() <= 1 &&
         std::ranges::all_of(type.shape, is_short);
}

/// An extent that is no number is named by its formula.
InputType declaration_of(const TensorType& type) {
  InputType declared{type.dtype};
  for (const Expr& extent : type.shape)
    declared.shape.push_back(extent.as_integer() ? Dimension(extent->integer) : to_text(extent));
  return declared;
}

/// The other engine has loops as good as Hone's for work that has no sum of products to fuse with.
bool sums_products(const Kernel& kernel) {
  return std::ranges::any_of(kernel.stages, [](const Stage& stage) {
    return stage.kind == Stage::Kind::reduce && loads_of(stage.value).size() > 1;
  });
}

class Partitioner {
 public:
  explicit Partitioner(const Model& model)
      : model_(model), nodes_(model.graph.nodes), survey_(survey_model(model)) {
    for (const Initializer& each : model.graph.initializers) initializers_[each.name] = &each;
    for (const GraphInput& input : model.graph.inputs) initializers_.erase(input.name);
    for (size_t n = 0; n < nodes_.size(); ++n) {
      for (const std::string& name : reads_.emplace_back(names_read_by(nodes_[n])))
        readers_[name].push_back(n);
    }
    while (leave_what_cannot_cross()) continue;
    find_levels();
  }

  std::vector<Part> parts() const {
    std::map<size_t, std::vector<size_t>> groups;
    for (size_t n = 0; n < nodes_.size(); ++n) {
      if (survey_.is_compiled[n]) groups[levels_[n]].push_back(n);
    }
    std::vector<Part> found;
    for (const auto& [level, nodes] : groups) {
      if (std::optional<Part> part = part_of(nodes)) found.push_back(std::move(*part));
    }
    return found;
  }

 private:
  /// Only plain tensors cross. So the writer and the readers of another value, such as a sequence,
  /// are all Hone's or none is. Returns whether it left any.
  bool leave_what_cannot_cross() {
    const std::vector<bool> before = survey_.is_compiled;
    for (size_t n = 0; n < nodes_.size(); ++n) {
      for (const std::string& name : nodes_[n].outputs) {
        if (name.empty() || survey_.types.contains(name)) continue;
        std::vector<size_t> users = readers_of(name);
        users.push_back(n);
        const auto is_compiled = [&](size_t user) -> bool { return survey_.is_compiled[user]; };
        if (!is_output(name) && std::ranges::all_of(users, is_compiled)) continue;
        for (const size_t user : users) survey_.is_compiled[user] = false;
      }
    }
    return survey_.is_compiled != before;
  }

  bool is_output(const std::string& name) const {
    return std::ranges::count(model_.graph.outputs, name) > 0;
  }

  /// A node's level counts the crossings into Hone before it. The nodes that Hone compiles run
  /// before the others of their level.
  void find_levels() {
    std::map<std::string, size_t> ready;  // The first level whose part can read each value.
    std::vector<bool> waits;
    std::set<std::string> constants{""};
    for (const auto& [name, initializer] : initializers_) constants.insert(name);
    for (size_t n = 0; n < nodes_.size(); ++n) {
      size_t level = 0;
      bool is_constant = true;
      for (const std::string& name : reads_[n]) {
        is_constant = is_constant && constants.contains(name);
        if (ready.contains(name)) level = std::max(level, ready[name]);
      }
      levels_.push_back(level);
      bool gives_shapes = true;
      for (const std::string& output : nodes_[n].outputs) {
        if (output.empty()) continue;
        ready[output] = level + (survey_.is_compiled[n] ? 0 : 1);
        if (is_constant) constants.insert(output);
        gives_shapes &= survey_.types.contains(output) && is_like_a_shape(survey_.types.at(output));
      }
      waits.push_back(survey_.is_compiled[n] && (is_constant || gives_shapes));
    }
    // Constants and shapes go with their first reader, whose kernels must know their values.
    for (size_t n = nodes_.size(); n-- > 0;) {
      std::set<size_t> wanted;
      for (const std::string& output : nodes_[n].outputs) {
        for (const size_t reader : readers_of(output)) wanted.insert(levels_[reader]);
      }
      if (waits[n] && !wanted.empty()) levels_[n] = *wanted.begin();
    }
  }

  std::vector<size_t> readers_of(const std::string& name) const {
    return !name.empty() && readers_.contains(name) ? readers_.at(name) : std::vector<size_t>();
  }

  std::optional<Graph> graph_of(const std::vector<size_t>& nodes) const {
    Graph graph;
    std::set<std::string> defined{""};
    const auto is_outside = [&](size_t node) { return !std::ranges::binary_search(nodes, node); };
    for (const size_t n : nodes) {
      for (const std::string& name : reads_[n]) {
        if (!defined.insert(name).second) continue;
        if (initializers_.contains(name)) {
          graph.initializers.push_back(*initializers_.at(name));
        } else if (survey_.types.contains(name)) {
          graph.inputs.push_back({name, declaration_of(survey_.types.at(name))});
        } else {
          return std::nullopt;
        }
      }
      for (const std::string& name : graph.nodes.emplace_back(nodes_[n]).outputs) {
        defined.insert(name);
        if (is_output(name) || std::ranges::any_of(readers_of(name), is_outside))
          graph.outputs.push_back(name);
      }
    }
    return graph;
  }

  std::optional<Part> part_of(const std::vector<size_t>& nodes) const try {
    std::optional<Graph> graph = graph_of(nodes);
    if (!graph || graph->outputs.empty()) return std::nullopt;
    const Model alone{std::move(*graph), model_.opset, model_.functions};
    Part part{nodes, alone, import_model(alone)};
    const Function& main = part.program.functions[0];
    for (const Value& input : main.parameters) {
      for (size_t d = 0; d < input.type.shape.size(); ++d) {
        const Expr& extent = input.type.shape[d];
        if (extent->op == Op::variable && !main.namesakes.contains(extent->name))
          part.formulas.emplace(extent->name, survey_.types.at(input.name).shape[d]);
      }
    }
    bool gains = nodes.size() == nodes_.size();
    for_each_node(main.body, [&](const hone::Node& node) {
      const auto* call = std::get_if<KernelCall>(&node.operation);
      if (call == nullptr) return;
      Bindings sizes;
      for (const std::string& size : sizes_of(call->kernel)) sizes[size] = moderate_size;
      for (const Stage& stage : call->kernel.stages)
        part.operations += count_points(stage.axes, sizes) * count_points(stage.inner_axes, sizes);
      gains = gains || sums_products(call->kernel);
    });
    if (!gains || part.operations < least_operations) return std::nullopt;
    return part;
  } catch (const InputError&) {
    return std::nullopt;  // It needed a value that only the whole model's import knew.
  }

  const Model& model_;
  const std::vector<Node>& nodes_;
  Survey survey_;
  std::map<std::string, const Initializer*> initializers_;  ///< Those that no input replaces.
  std::vector<std::set<std::string>> reads_;
  std::map<std::string, std::vector<size_t>> readers_;
  std::vector<size_t> levels_;
};

}  // namespace

std::vector<Part> find_parts(const Model& model) { return Partitioner(model).parts(); }

}  // namespace hone::onnx
