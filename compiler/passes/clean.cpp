#include "compiler/passes/clean.h"

#include <map>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/inline_stages.h"

namespace hone {
namespace {

/// Comparing larger constants would read all of a model's weights.
constexpr size_t max_compared_bytes = 1024;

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

}  // namespace hone
