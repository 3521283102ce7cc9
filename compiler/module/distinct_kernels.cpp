#include "compiler/module/distinct_kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/kernel/canonical.h"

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

}  // namespace

DistinctKernels find_distinct_kernels(const Program& program, const Target& target) {
  DistinctKernels found;
  if (!target.gpu) found.joins = find_joins(program);
  std::map<std::string, size_t> by_text;
  std::set<std::string> names;
  std::vector<const KernelCall*> calls;
  for (const Function& function : program.functions) collect_calls(function.body, calls);
  for (const KernelCall* call : calls) {
    if (found.joins.concatenations.contains(call)) continue;
    CanonicalKernel canonical = canonicalize(call->kernel);
    const auto [entry, is_new] =
        by_text.try_emplace(canonical_text(canonical.kernel), found.kernels.size());
    if (is_new) {
      std::string name = call->kernel.name;
      for (int number = 2; !names.insert(name).second; ++number) {
        name = fmt::format("{}_{}", call->kernel.name, number);
      }
      found.kernels.push_back({name, std::move(canonical.kernel), entry->first});
    }
    DistinctKernel& kernel = found.kernels[entry->second];
    std::optional<Slot> slot;
    if (found.joins.parts.contains(call)) slot = found.joins.parts[call].slot;
    const size_t number = std::ranges::find(kernel.slots, slot) - kernel.slots.begin();
    if (number == kernel.slots.size()) kernel.slots.push_back(slot);
    found.places[call] = {entry->second, kernel.calls.size(), number};
    kernel.calls.push_back(std::move(canonical.original_sizes));
  }
  return found;
}

}  // namespace hone
