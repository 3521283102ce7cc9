#include "compiler/module/distinct_kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/backends/backend.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"
#include "compiler/module/offsets.h"

namespace hone {
namespace {

void collect_calls(const Block& block, std::vector<const KernelCall*>& calls) {
  for (const Node& node : block.nodes) {
    if (const auto* call = std::get_if<KernelCall>(&node.operation)) calls.push_back(call);
    if (const auto* branches = std::get_if<If>(&node.operation)) {
      collect_calls(branches->then_branch, calls);
      collect_calls(branches->else_branch, calls);
    }
  }
}

/// A kernel that can serve a call.
struct KernelWithText {
  CanonicalKernel canonical;
  std::string text;

  explicit KernelWithText(const Kernel& kernel)
      : canonical(canonicalize(kernel)), text(to_text(canonical.kernel)) {}
};

/// A call, with its own kernel and the one that it could have in common with others.
struct CallKernels {
  const KernelCall* call;
  KernelWithText own;
  std::optional<ShiftedKernel> shifted;
  std::optional<KernelWithText> without_offsets;

  const std::string& group() const { return (without_offsets ? *without_offsets : own).text; }
};

/// A kernel with no relative stays as it is, so that its offsets remain constants in its code.
std::vector<CallKernels> calls_of(const Program& program, const Joins& joins, int64_t alignment) {
  std::vector<const KernelCall*> calls;
  for (const Function& function : program.functions) collect_calls(function.body, calls);
  std::vector<CallKernels> all;
  std::map<std::string, std::set<std::string>> groups;
  for (const KernelCall* call : calls) {
    if (joins.concatenations.contains(call)) continue;
    CallKernels each{call, KernelWithText(call->kernel), without_offsets(call->kernel, alignment)};
    if (each.shifted) each.without_offsets.emplace(each.shifted->kernel);
    groups[each.group()].insert(each.own.text);
    all.push_back(std::move(each));
  }
  for (CallKernels& each : all) {
    if (groups.at(each.group()).size() == 1) each.without_offsets.reset();
  }
  return all;
}

}  // namespace

DistinctKernels find_distinct_kernels(const Program& program, const Target& target) {
  DistinctKernels found;
  const Capabilities capabilities = capabilities_of(target);
  if (capabilities.writes_slots) found.joins = find_joins(program);
  std::map<std::string, size_t> by_text;
  std::set<std::string> names;
  std::map<std::string, int> repeats;
  for (CallKernels& each : calls_of(program, found.joins, capabilities.offset_alignment)) {
    const KernelCall* call = each.call;
    KernelWithText& chosen = each.without_offsets ? *each.without_offsets : each.own;
    const auto [entry, is_new] = by_text.try_emplace(chosen.text, found.kernels.size());
    if (is_new) {
      std::string name = call->kernel.name;
      while (!names.insert(name).second)
        name = fmt::format("{}_{}", call->kernel.name, ++repeats[call->kernel.name] + 1);
      found.kernels.push_back(
          {name, chosen.canonical.kernel, canonical_text(chosen.canonical.kernel)});
    }
    DistinctKernel& kernel = found.kernels[entry->second];
    std::optional<Slot> slot;
    if (found.joins.parts.contains(call)) slot = found.joins.parts[call].slot;
    const size_t number = std::ranges::find(kernel.slots, slot) - kernel.slots.begin();
    if (number == kernel.slots.size()) kernel.slots.push_back(slot);
    DistinctKernels::Callee& callee = found.callees[call];
    callee = {entry->second, kernel.calls.size(), number,
              std::vector<Expr>(call->kernel.inputs.size(), 0)};
    if (each.without_offsets && each.shifted) {
      callee.offsets = std::move(each.shifted->offsets);
      if (each.shifted->condition.as_integer() != 1) callee.condition = each.shifted->condition;
    }
    kernel.calls.push_back(std::move(chosen.canonical.original_sizes));
  }
  return found;
}

}  // namespace hone
