#include "compiler/module/distinct_kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "compiler/backends/backend.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/text.h"
#include "compiler/module/offsets.h"

namespace hone {
namespace {

/// A conditional loop's limit is often the greatest integer, so it says little.
constexpr int64_t likely_conditional_turns = 16;

using Calls = std::vector<std::tuple<const KernelCall*, CallRole, const SourceNodes*, Expr>>;

Expr turns_of(const Node& node) {
  const auto* loop = std::get_if<Repeat>(&node.operation);
  if (loop == nullptr) return 1;
  return loop->is_conditional ? minimum(loop->turns, likely_conditional_turns) : loop->turns;
}

void collect_calls(const Block& block, const Caches& caches, const Expr& turns, Calls& calls) {
  CallRole role = CallRole::ordinary;
  for (const Node& node : block.nodes) {
    if (const auto* call = std::get_if<KernelCall>(&node.operation)) {
      const Caches::Write* write = caches.write_for(*call);
      calls.emplace_back(call, write != nullptr ? CallRole::copies_cache : role, &node.sources,
                         turns);
      if (write != nullptr)
        calls.emplace_back(&write->rows, CallRole::writes_cache, &node.sources, turns);
    }
    for (const Block* inner : blocks_of(node))
      collect_calls(*inner, caches, simplify(turns * turns_of(node)), calls);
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
  Expr turns;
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
    collect_calls(function.body, found.caches, 1, calls);
  std::vector<CallKernels> all;
  std::map<std::string, std::set<std::string>> groups;
  for (const auto& [call, role, sources, turns] : calls) {
    if (found.joins.concatenations.contains(call)) continue;
    const auto reader = found.caches.readers.find(call);
    const Kernel& kernel = reader == found.caches.readers.end() ? call->kernel : reader->second;
    CallKernels each{
        call, role, sources, turns, KernelWithText(kernel), without_offsets(kernel, alignment)};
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
    kernel.turns.push_back(each.turns);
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
