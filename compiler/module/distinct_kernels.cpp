#include "compiler/module/distinct_kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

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
struct Form {
  CanonicalKernel canonical;
  std::string text;

  explicit Form(const Kernel& kernel)
      : canonical(canonicalize(kernel)), text(to_text(canonical.kernel)) {}
};

struct CallForms {
  const KernelCall* call;
  Form own;
  std::optional<ShiftedKernel> shifted;
  std::optional<Form> without_offsets;

  const std::string& family() const { return (without_offsets ? *without_offsets : own).text; }
};

/// A kernel with no relative stays as it is, so that its offsets remain constants in its code.
std::vector<CallForms> forms_of(const Program& program, const Joins& joins, const Target& target) {
  constexpr int64_t gpu_vector_bytes = 16;
  std::vector<const KernelCall*> calls;
  for (const Function& function : program.functions) collect_calls(function.body, calls);
  std::vector<CallForms> all;
  std::map<std::string, std::set<std::string>> families;
  for (const KernelCall* call : calls) {
    if (joins.concatenations.contains(call)) continue;
    CallForms forms{call, Form(call->kernel),
                    without_offsets(call->kernel, target.gpu ? gpu_vector_bytes : 1)};
    if (forms.shifted) forms.without_offsets.emplace(forms.shifted->kernel);
    families[forms.family()].insert(forms.own.text);
    all.push_back(std::move(forms));
  }
  for (CallForms& forms : all) {
    if (families.at(forms.family()).size() == 1) forms.without_offsets.reset();
  }
  return all;
}

}  // namespace

DistinctKernels find_distinct_kernels(const Program& program, const Target& target) {
  DistinctKernels found;
  if (!target.gpu) found.joins = find_joins(program);
  std::map<std::string, size_t> by_text;
  std::set<std::string> names;
  std::map<std::string, int> repeats;
  for (CallForms& forms : forms_of(program, found.joins, target)) {
    const KernelCall* call = forms.call;
    Form& form = forms.without_offsets ? *forms.without_offsets : forms.own;
    const auto [entry, is_new] = by_text.try_emplace(form.text, found.kernels.size());
    if (is_new) {
      std::string name = call->kernel.name;
      while (!names.insert(name).second)
        name = fmt::format("{}_{}", call->kernel.name, ++repeats[call->kernel.name] + 1);
      found.kernels.push_back({name, form.canonical.kernel, canonical_text(form.canonical.kernel)});
    }
    DistinctKernel& kernel = found.kernels[entry->second];
    std::optional<Slot> slot;
    if (found.joins.parts.contains(call)) slot = found.joins.parts[call].slot;
    const size_t number = std::ranges::find(kernel.slots, slot) - kernel.slots.begin();
    if (number == kernel.slots.size()) kernel.slots.push_back(slot);
    DistinctKernels::Place& place = found.places[call];
    place = {entry->second, kernel.calls.size(), number,
             std::vector<Expr>(call->kernel.inputs.size(), 0)};
    if (forms.without_offsets && forms.shifted) {
      place.offsets = std::move(forms.shifted->offsets);
      if (forms.shifted->condition.as_integer() != 1) place.condition = forms.shifted->condition;
    }
    kernel.calls.push_back(std::move(form.canonical.original_sizes));
  }
  return found;
}

}  // namespace hone
