#include "compiler/passes/reshapes.h"

#include <algorithm>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/passes/access.h"
#include "compiler/passes/quantized.h"
#include "compiler/passes/reindex.h"

namespace hone {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, Expr(1));
  return shape;
}

int count_irregular_accesses(const Kernel& kernel) {
  int count = 0;
  for (const Stage& stage : kernel.stages) {
    for (const Expr& loaded : loads_of(stage)) count += is_affine({&stage, loaded}) ? 0 : 1;
  }
  return count;
}

/// Rebuilds blocks node by node, knowing what made each value so far.
class ReshapeRewriter {
 public:
  explicit ReshapeRewriter(const Function& function)
      : values_(values_of(function)), names_(value_name_supply(function)) {}

  Block simplify_block(Block block) {
    Renaming same;
    for (Node& node : block.nodes) {
      rename_uses(node, same);
      if (auto* call = std::get_if<KernelCall>(&node.operation)) {
        for (size_t i = 0; i < node.args.size(); ++i) read_through_ones(node, call->kernel, i);
      } else if (std::holds_alternative<Reshape>(node.operation)) {
        node.args[0] = source_of(node.args[0]);
        if (type_of(node.args[0]) == node.results[0].type)
          same.emplace(node.results[0].name, node.args[0]);
      }
      emit(std::move(node));
    }
    Block result = finish(std::move(block.results));
    rename_uses(result, same);
    return result;
  }

  Block move_in_block(Block block) {
    for (const std::string& result : block.results) ++uses_[result];
    for (const Node& node : block.nodes)
      for_each_use(node, [&](const std::string& value) { ++uses_[value]; });
    for (Node& node : block.nodes) {
      if (!move_into_constants(node) && !move_past(node)) emit(std::move(node));
    }
    return finish(std::move(block.results));
  }

  Block reshape_codes_in_block(Block block) {
    for (Node& node : block.nodes) {
      if (!move_before_dequantization(node)) emit(std::move(node));
    }
    return finish(std::move(block.results));
  }

 private:
  const TensorType& type_of(const std::string& value) const { return values_.at(value).type; }

  void emit(Node node) {
    for (const Value& result : node.results) {
      values_.insert_or_assign(result.name, result);
      producers_.insert_or_assign(result.name, nodes_.size());
    }
    nodes_.push_back(std::move(node));
  }

  Block finish(std::vector<std::string> results) {
    producers_.clear();
    uses_.clear();
    return {std::exchange(nodes_, {}), std::move(results)};
  }

  template <typename Kind>
  const Node* made_by(const std::string& value) {
    const auto found = producers_.find(value);
    if (found == producers_.end()) return nullptr;
    const Node& node = nodes_[found->second];
    return std::holds_alternative<Kind>(node.operation) ? &node : nullptr;
  }

  /// What `value` is a reshape of, or `value` itself.
  std::string source_of(const std::string& value) {
    const Node* reshape = made_by<Reshape>(value);
    return reshape == nullptr ? value : source_of(reshape->args[0]);
  }

  void read_through_ones(Node& node, Kernel& kernel, size_t arg) {
    const std::string source = source_of(node.args[arg]);
    const Input input = kernel.inputs[arg];
    const Shape& shape = type_of(source).shape;
    if (source == node.args[arg] || without_ones(shape) != without_ones(input.type.shape) ||
        std::ranges::any_of(accesses_to(kernel, input.name), is_indirect, &StageLoad::load)) {
      return;
    }
    kernel = reshape_input(std::move(kernel), arg, shape, [&](const std::vector<Expr>& indices) {
      return reindex(indices, input.type.shape, shape);
    });
    node.args[arg] = source;
  }

  bool move_into_constants(const Node& node) {
    const Node* producer = std::holds_alternative<Reshape>(node.operation)
                               ? made_by<KernelCall>(node.args[0])
                               : nullptr;
    if (producer == nullptr) return false;
    const Kernel& kernel = std::get<KernelCall>(producer->operation).kernel;
    if (!constant_tensors(kernel).contains(kernel.outputs[0])) return false;
    std::optional<Kernel> reshaped =
        reshape_output(kernel, node.results[0].type.shape, Inputs::kept);
    if (reshaped) emit({KernelCall{std::move(*reshaped)}, producer->args, node.results});
    return reshaped.has_value();
  }

  /// The kernel call whose result reaches `value` through reshapes, with no other reader on the
  /// way.
  const Node* sole_producer_behind(const std::string& value) {
    const Node* reshape = made_by<Reshape>(value);
    if (reshape == nullptr || uses_[value] != 1 || uses_[reshape->args[0]] != 1) return nullptr;
    const Node* producer = made_by<KernelCall>(reshape->args[0]);
    return producer != nullptr ? producer : sole_producer_behind(reshape->args[0]);
  }

  bool move_past(const Node& node) {
    const auto* call = std::get_if<KernelCall>(&node.operation);
    if (call == nullptr || !combining_stages(call->kernel).empty()) return false;
    for (size_t arg = 0; arg < node.args.size(); ++arg) {
      const Input& input = call->kernel.inputs[arg];
      const Node* producer = sole_producer_behind(node.args[arg]);
      if (producer == nullptr || producer->results.size() != 1) continue;
      const std::optional<StageLoad> access = sole_access(call->kernel, input.name);
      if (!access || !is_permutation(*access, input.type.shape)) continue;
      if ((is_identity(*access, input.type.shape) &&
           work_in_shape(node, producer->results[0].type.shape)) ||
          split_producer(node, arg, *producer)) {
        return true;
      }
    }
    return false;
  }

  static std::optional<Kernel> reshape_affinely(const Node& node, const Shape& shape,
                                                Inputs inputs) {
    const Kernel& kernel = std::get<KernelCall>(node.operation).kernel;
    std::optional<Kernel> result = reshape_output(kernel, shape, inputs);
    if (result && count_irregular_accesses(*result) > count_irregular_accesses(kernel))
      return std::nullopt;
    return result;
  }

  bool work_in_shape(const Node& node, const Shape& shape) {
    std::optional<Kernel> kernel = reshape_affinely(node, shape, Inputs::reshaped);
    if (!kernel) return false;
    const Value result{.name = names_.fresh(node.results[0].name),
                       .type = kernel->type_of(kernel->outputs[0]),
                       .declared = node.results[0].declared};
    emit_on_reshapes(std::move(*kernel), node.args, result);
    emit({Reshape{}, {result.name}, node.results});
    uses_[result.name] = 1;
    return true;
  }

  bool move_before_dequantization(const Node& node) {
    const Node* producer = std::holds_alternative<Reshape>(node.operation)
                               ? made_by<KernelCall>(node.args[0])
                               : nullptr;
    if (producer == nullptr || !dequantizes(std::get<KernelCall>(producer->operation).kernel)) {
      return false;
    }
    std::optional<Kernel> kernel =
        reshape_affinely(*producer, node.results[0].type.shape, Inputs::reshaped);
    if (kernel) emit_on_reshapes(std::move(*kernel), producer->args, node.results[0]);
    return kernel.has_value();
  }

  /// Calls `kernel`, first reshaping the arguments that it takes in another shape.
  void emit_on_reshapes(Kernel kernel, std::vector<std::string> args, const Value& result) {
    for (size_t i = 0; i < args.size(); ++i) {
      const TensorType& type = kernel.inputs[i].type;
      if (type_of(args[i]) == type) continue;
      const std::string source = source_of(args[i]);
      args[i] = type_of(source) == type ? source : names_.fresh(source);
      if (args[i] != source) emit({Reshape{}, {source}, {{args[i], type}}});
    }
    emit({KernelCall{std::move(kernel)}, args, {result}});
  }

  bool split_producer(Node node, size_t arg, const Node& producer) {
    // Stages that share rows would no longer share axes.
    if (combining_stages(std::get<KernelCall>(producer.operation).kernel).size() > 1) return false;
    const TensorType type = type_of(node.args[arg]);
    std::optional<Kernel> kernel = reshape_affinely(producer, type.shape, Inputs::kept);
    if (!kernel) return false;
    node.args[arg] = names_.fresh(node.args[arg]);
    const Value split{
        .name = node.args[arg], .type = type, .declared = producer.results[0].declared};
    emit({KernelCall{std::move(*kernel)}, producer.args, {split}});
    emit(std::move(node));
    return true;
  }

  std::map<std::string, Value> values_;
  NameSupply names_;
  std::vector<Node> nodes_;
  std::map<std::string, size_t> producers_;
  std::map<std::string, int> uses_;
};

}  // namespace

Function simplify_reshapes(const Function& function) {
  ReshapeRewriter rewriter(function);
  return with_blocks(function,
                     [&](Block block) { return rewriter.simplify_block(std::move(block)); });
}

Function reshape_codes(const Function& function) {
  ReshapeRewriter rewriter(function);
  return with_blocks(
      function, [&](Block block) { return rewriter.reshape_codes_in_block(std::move(block)); });
}

Function move_reshapes(const Function& function) {
  ReshapeRewriter rewriter(function);
  return with_blocks(function,
                     [&](Block block) { return rewriter.move_in_block(std::move(block)); });
}

}  // namespace hone
