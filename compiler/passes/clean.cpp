#include "compiler/passes/clean.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"
#include "compiler/passes/access.h"
#include "compiler/passes/inline_stages.h"

namespace hone {
namespace {

/// Comparing larger constants would read all of a model's weights.
constexpr size_t max_compared_bytes = 1024;

void remove_unused_inputs(Node& node, Kernel& kernel) {
  std::set<std::string> used;
  for (const Stage& stage : kernel.stages) {
    for (const Expr& loaded : loads_of(stage)) used.insert(loaded->name);
  }
  for (auto i = std::ssize(kernel.inputs); i-- > 0;) {
    if (used.contains(kernel.inputs[i].name)) continue;
    kernel.inputs.erase(kernel.inputs.begin() + i);
    node.args.erase(node.args.begin() + i);
  }
}

void remove_unused_outputs(Node& node, Kernel& kernel, const std::set<std::string>& live) {
  for (auto i = std::ssize(kernel.outputs); i-- > 0;) {
    if (live.contains(node.results[i].name)) continue;
    kernel.outputs.erase(kernel.outputs.begin() + i);
    node.results.erase(node.results.begin() + i);
  }
  kernel = remove_unused_stages(kernel);
}

void tidy(Node& node, Kernel& kernel) {
  Renaming first_input_of;
  Renaming repeats;
  for (size_t i = 0; i < node.args.size(); ++i) {
    const auto [first, is_new] = first_input_of.emplace(node.args[i], kernel.inputs[i].name);
    if (!is_new) repeats.emplace(kernel.inputs[i].name, first->second);
  }
  if (!repeats.empty()) kernel.stages = rename_tensors(kernel, repeats).stages;
  kernel = inline_stages(kernel);
  remove_unused_inputs(node, kernel);
}

/// Text that two nodes with the same arguments share only if they give the same results.
std::optional<std::string> operation_key(const Node& node) {
  if (const auto* call = std::get_if<KernelCall>(&node.operation)) {
    const CanonicalKernel canonical = canonicalize(call->kernel);
    std::string key = to_text(canonical.kernel);
    for (const std::string& size : canonical.original_sizes) key += to_text(variable(size)) + " ";
    return key;
  }
  if (std::holds_alternative<Reshape>(node.operation)) return to_text(node.results[0].type);
  const auto* constant = std::get_if<Constant>(&node.operation);
  if (constant == nullptr || constant->tensor.bytes().size() > max_compared_bytes)
    return std::nullopt;
  const std::span<const char> bytes = constant->tensor.elements<const char>();
  return to_text(node.results[0].type).append(bytes.begin(), bytes.end());
}

void sweep(Block& block, std::set<std::string>& live) {
  live.insert(block.results.begin(), block.results.end());
  const auto is_live = [&](const Value& value) { return live.contains(value.name); };
  std::vector<Node> kept;
  for (size_t i = block.nodes.size(); i-- > 0;) {
    Node& node = block.nodes[i];
    if (is_pure(node) && std::ranges::none_of(node.results, is_live)) continue;
    if (auto* call = std::get_if<KernelCall>(&node.operation)) {
      remove_unused_outputs(node, call->kernel, live);
      remove_unused_inputs(node, call->kernel);
    }
    for (Block* inner : blocks_of(node)) sweep(*inner, live);
    live.insert(node.args.begin(), node.args.end());
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  block.nodes = std::move(kept);
}

}  // namespace

Function tidy_kernels(const Function& function) {
  return with_blocks(function, [](Block block) {
    for (Node& node : block.nodes) {
      if (auto* call = std::get_if<KernelCall>(&node.operation)) tidy(node, call->kernel);
    }
    return block;
  });
}

Function merge_duplicates(const Function& function) {
  return with_blocks(function, [](Block block) {
    std::map<std::pair<std::vector<std::string>, std::string>, size_t> known;
    Renaming merged;
    Block result{{}, block.results};
    for (Node& node : block.nodes) {
      rename_uses(node, merged);
      if (const std::optional<std::string> key = operation_key(node)) {
        const auto [first, is_new] = known.try_emplace({node.args, *key}, result.nodes.size());
        if (!is_new) {
          for (size_t i = 0; i < node.results.size(); ++i) {
            Value& kept = result.nodes[first->second].results[i];
            if (kept.declared != node.results[i].declared) kept.declared.reset();
            merged.emplace(node.results[i].name, kept.name);
          }
          continue;
        }
      }
      result.nodes.push_back(std::move(node));
    }
    rename_uses(result, merged);
    return result;
  });
}

Function remove_dead_code(const Function& function) {
  Function result = function;
  std::set<std::string> live;
  sweep(result.body, live);
  return result;
}

}  // namespace hone
