#include "compiler/passes/dataflow.h"

#include <algorithm>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/passes/inline_stages.h"
#include "compiler/passes/reindex.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

// A layer norm with its residual sum, or attention with a mask, takes about a third of these.
constexpr size_t max_fused_stages = 24;
constexpr int64_t max_fused_size = 600;
constexpr size_t max_fused_inputs = 24;

constexpr size_t max_name_length = 40;

const Kernel* kernel_of(const std::optional<Node>& node) {
  const KernelCall* call = node ? std::get_if<KernelCall>(&node->operation) : nullptr;
  return call == nullptr ? nullptr : &call->kernel;
}

std::string join_names(const std::string& first, const std::string& second) {
  const std::string name = first + "_" + second;
  if (first.ends_with("_etc")) return first;
  if (name.size() <= max_name_length) return name;
  return name.substr(0, name.rfind('_', max_name_length)) + "_etc";
}

int64_t total_size(const Kernel& kernel) {
  int64_t size = 0;
  for (const Stage& stage : kernel.stages) size += tree_size(stage);
  return size;
}

/// Builds one kernel call from several, joining their tensors where they are the same value.
class Merger {
 public:
  void add(const Node& node, const Kernel& kernel) {
    Renaming names;
    for (size_t i = 0; i < node.args.size(); ++i) {
      Input input = kernel.inputs[i];
      const auto [known, is_new] = tensors_.try_emplace(node.args[i]);
      if (is_new) {
        known->second = input.name = supply_.fresh(input.name);
        merged_.inputs.push_back(std::move(input));
        args_.push_back(node.args[i]);
      }
      names.emplace(kernel.inputs[i].name, known->second);
    }
    for (const Stage& stage : kernel.stages) names.emplace(stage.name, supply_.fresh(stage.name));
    const Kernel renamed = rename_tensors(kernel, names);
    merged_.stages.insert(merged_.stages.end(), renamed.stages.begin(), renamed.stages.end());
    merged_.outputs = renamed.outputs;
    for (size_t i = 0; i < node.results.size(); ++i) {
      tensors_.emplace(node.results[i].name, renamed.outputs[i]);
    }
  }

  /// Its outputs are those of the last call added.
  const Kernel& kernel() const { return merged_; }
  const std::vector<std::string>& args() const { return args_; }

 private:
  Kernel merged_;
  std::vector<std::string> args_;
  Renaming tensors_;  ///< From values to the merged kernel's tensors.
  NameSupply supply_;
};

}  // namespace

Dataflow::Dataflow(Block block) : nodes_(block.nodes.size()), results_(std::move(block.results)) {
  for (size_t i = 0; i < nodes_.size(); ++i) {
    for (const Value& result : block.nodes[i].results) producers_.emplace(result.name, i);
    replace(i, std::move(block.nodes[i]));
  }
  for (const std::string& result : results_) users_[result].insert(nodes_.size());
}

void Dataflow::replace(size_t index, std::optional<Node> node) {
  if (const std::optional<Node>& old = nodes_[index]) {
    for_each_use(*old, [&](const std::string& value) { users_[value].erase(index); });
  }
  if (node) for_each_use(*node, [&](const std::string& value) { users_[value].insert(index); });
  nodes_[index] = std::move(node);
}

const Kernel& Dataflow::kernel_at(size_t node) const {
  const Kernel* kernel = kernel_of(nodes_[node]);
  HONE_CHECK(kernel != nullptr);
  return *kernel;
}

std::vector<Dataflow::Edge> Dataflow::edges_into(size_t consumer) const {
  std::vector<Edge> edges;
  const Kernel* kernel = kernel_of(nodes_[consumer]);
  for (size_t i = 0; kernel != nullptr && i < kernel->inputs.size(); ++i) {
    const std::string& value = nodes_[consumer]->args[i];
    const auto found = producers_.find(value);
    if (found == producers_.end()) continue;
    const Kernel* source = kernel_of(nodes_[found->second]);
    if (source == nullptr || source->outputs.size() != 1) continue;
    edges.push_back(
        {found->second, consumer, kernel->inputs[i].name, users_.at(value).size() == 1});
  }
  return edges;
}

bool Dataflow::fuse(const Edge& edge, Naming naming) {
  const Kernel& first = producer(edge);
  const Kernel& second = consumer(edge);
  if (first.stages.size() + second.stages.size() > max_fused_stages ||
      first.inputs.size() + second.inputs.size() > max_fused_inputs ||
      total_size(first) + total_size(second) > max_fused_size) {
    return false;
  }
  Merger merger;
  merger.add(*nodes_[edge.producer], avoid_sizes_of(second, first));
  merger.add(*nodes_[edge.consumer], avoid_sizes_of(first, second));
  Kernel fused = inline_stages(merger.kernel());
  fused.name = naming == Naming::joined ? join_names(first.name, second.name) : second.name;
  replace(edge.consumer,
          Node{KernelCall{std::move(fused)}, merger.args(), nodes_[edge.consumer]->results});
  if (edge.is_only_use) replace(edge.producer, std::nullopt);
  return true;
}

Block Dataflow::finish() && {
  Block block{{}, std::move(results_)};
  for (std::optional<Node>& node : nodes_) {
    if (node) block.nodes.push_back(std::move(*node));
  }
  return block;
}

Aliases::Aliases(const Block& block) {
  const auto pin = [&](const std::string& value) { pinned_.insert(root(value)); };
  for (const Node& node : block.nodes) {
    if (std::holds_alternative<Reshape>(node.operation)) {
      roots_.emplace(node.results[0].name, root(node.args[0]));
    } else if (!std::holds_alternative<KernelCall>(node.operation)) {
      for_each_use(node, pin);
    }
  }
  std::ranges::for_each(block.results, pin);
}

std::string Aliases::root(const std::string& value) const {
  const auto found = roots_.find(value);
  return found == roots_.end() ? value : found->second;
}

}  // namespace hone
