#include "compiler/module/distinct_kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "compiler/backends/backend.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"
#include "compiler/module/offsets.h"

namespace hone {
namespace {

using Calls = std::vector<std::tuple<const KernelCall*, CallRole, const SourceNodes*>>;

void collect_calls(const Block& block, const Caches& caches, Calls& calls) {
  CallRole role = CallRole::ordinary;
  for (const Node& node : block.nodes) {
    if (const auto* call = std::get_if<KernelCall>(&node.operation)) {
      const Caches::Write* write = caches.write_for(*call);
      calls.emplace_back(call, write != nullptr ? CallRole::copies_cache : role, &node.sources);
      if (write != nullptr) calls.emplace_back(&write->rows, CallRole::writes_cache, &node.sources);
    }
    if (const auto* branches = std::get_if<If>(&node.operation)) {
      collect_calls(branches->then_branch, caches, calls);
      collect_calls(branches->else_branch, caches, calls);
    }
    if (&node == caches.last_needed) role = CallRole::follows_caches;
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
  CallRole role;
  const SourceNodes* sources;
  KernelWithText own;
  std::optional<ShiftedKernel> shifted;
  std::optional<KernelWithText> without_offsets;

  const std::string& group() const { return (without_offsets ? *without_offsets : own).text; }
};

/// A kernel with no relative stays as it is, so that its offsets remain constants in its code.
std::vector<CallKernels> calls_of(const Program& program, const DistinctKernels& found,
                                  int64_t alignment) {
  Calls calls;
  for (const Function& function : program.functions)
    collect_calls(function.body, found.caches, calls);
  std::vector<CallKernels> all;
  std::map<std::string, std::set<std::string>> groups;
  for (const auto& [call, role, sources] : calls) {
    if (found.joins.concatenations.contains(call)) continue;
    const auto reader = found.caches.readers.find(call);
    const Kernel& kernel = reader == found.caches.readers.end() ? call->kernel : reader->second;
    CallKernels each{call, role, sources, KernelWithText(kernel),
                     without_offsets(kernel, alignment)};
    if (each.shifted) each.without_offsets.emplace(each.shifted->kernel);
    groups[each.group()].insert(each.own.text);
    all.push_back(std::move(each));
  }
  for (CallKernels& each : all) {
    if (groups.at(each.group()).size() == 1) each.without_offsets.reset();
  }
  return all;
}

std::optional<Slot> slot_of(const KernelCall* call, const CanonicalKernel& canonical,
                            const DistinctKernels& found) {
  if (found.joins.parts.contains(call)) return found.joins.parts.at(call).slot;
  for (const Caches::Write& write : found.caches.writes) {
    if (&write.rows != call) continue;
    const std::vector<std::string>& names = canonical.original_sizes;
    const auto capacity = std::ranges::find(names, found.caches.capacity) - names.begin();
    return Slot{write.append.axis, variable(sizes_of(canonical.kernel).at(capacity))};
  }
  return std::nullopt;
}

}  // namespace

DistinctKernels find_distinct_kernels(const Program& program, const Target& target) {
  DistinctKernels found;
  const Capabilities capabilities = capabilities_of(target);
  if (capabilities.joins_in_place) found.joins = find_joins(program);
  found.caches = find_caches(program, capabilities.offset_alignment);
  std::map<std::string, size_t> by_text;
  std::set<std::string> names;
  std::map<std::string, int> repeats;
  for (CallKernels& each : calls_of(program, found, capabilities.offset_alignment)) {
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
    kernel.roles.insert(each.role);
    kernel.sources.push_back(*each.sources);
    const std::optional<Slot> slot = slot_of(call, chosen.canonical, found);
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
