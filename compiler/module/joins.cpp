#include "compiler/module/joins.h"

#include <algorithm>
#include <optional>

#include "compiler/graph/walk.h"
#include "compiler/kernel/simplify.h"
#include "compiler/lower/layout.h"
#include "compiler/schedule/family_sketch.h"
#include "compiler/schedule/rewrites.h"

namespace hone {
namespace {

/// Each input's slot, by name.
using Slots = std::map<std::string, Slot>;

/// Whether `load` reads all of a tensor that is the stage's part in `slot`.
bool reads_part(const Stage& stage, const Expr& load, const Shape& shape, const Slot& slot) {
  if (shape.size() != stage.axes.size()) return false;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Expr index = variable(stage.axes[d].name) - (d == slot.axis ? slot.begin : 0);
    if (d != slot.axis && shape[d] != stage.axes[d].extent) return false;
    if (simplify(load[d] - index) != 0 && (shape[d] != 1 || load[d] != 0)) return false;
  }
  return true;
}

/// Matches `y[i] = select(i < 3, a[i], select(i < 5, b[i - 3], c[i - 5]))`.
std::optional<Slots> match_along(const Kernel& kernel, size_t axis) {
  const Stage& stage = kernel.stages[0];
  Slot slot{axis, 0, stage.axes[axis].extent.as_integer().value_or(-1)};
  Slots slots;
  for (Expr rest = stage.value;; rest = rest[2]) {
    const bool is_last = rest->op != Op::select;
    const Expr load = is_last ? rest : rest[1];
    if (load->op != Op::load) return std::nullopt;
    const Shape shape = kernel.type_of(load->name).shape;
    if (!reads_part(stage, load, shape, slot) || !shape[axis].as_integer() ||
        !slots.emplace(load->name, slot).second) {
      return std::nullopt;
    }
    slot.begin += shape[axis]->integer;
    if (is_last) return slot.begin == slot.whole_extent ? std::optional(slots) : std::nullopt;
    if (simplify(rest[0]) != simplify(less(variable(stage.axes[axis].name), slot.begin)))
      return std::nullopt;
  }
}

std::optional<Slots> match_concatenation(const Kernel& kernel) {
  if (kernel.stages.size() != 1 || kernel.stages[0].kind != Stage::Kind::map ||
      kernel.inputs.size() < 2) {
    return std::nullopt;
  }
  for (size_t axis = 0; axis < kernel.stages[0].axes.size(); ++axis) {
    std::optional<Slots> slots = match_along(kernel, axis);
    if (slots && slots->size() == kernel.inputs.size()) return slots;
  }
  return std::nullopt;
}

/// Its schedule may merge axes, but must leave a dimension at which the slot's rows start.
bool can_fill(const Kernel& kernel, const Slot& slot) {
  if (kernel.outputs.size() != 1) return false;
  const std::string& output = kernel.outputs[0];
  // A rewrite can remove the access that kept two axes apart.
  std::vector<std::vector<std::string>> starts(1);
  if (split_reductions(apply_rewrites(kernel, {}))) starts.push_back({"split_reductions"});
  return std::ranges::all_of(starts, [&](std::vector<std::string> rewrites) {
    const Shape merged = apply_with_sure_rewrites(kernel, rewrites).type_of(output).shape;
    return slot_layout(merged, kernel.type_of(output).shape, slot).has_value();
  });
}

void find_in(const Block& block, Joins& joins) {
  std::map<std::string, int> uses;
  for (const std::string& result : block.results) ++uses[result];
  for (const Node& node : block.nodes)
    for_each_use(node, [&](const std::string& name) { ++uses[name]; });

  std::map<std::string, const KernelCall*> producers;
  for (const Node& node : block.nodes) {
    if (const auto* branches = std::get_if<If>(&node.operation)) {
      find_in(branches->then_branch, joins);
      find_in(branches->else_branch, joins);
    }
    const auto* call = std::get_if<KernelCall>(&node.operation);
    if (call == nullptr) continue;
    const std::optional<Slots> slots = match_concatenation(call->kernel);
    std::map<const KernelCall*, Joins::Part> parts;
    for (size_t i = 0; slots && i < node.args.size(); ++i) {
      const Slot& slot = slots->at(call->kernel.inputs[i].name);
      const auto producer = producers.find(node.args[i]);
      if (producer != producers.end() && uses[node.args[i]] == 1 &&
          can_fill(producer->second->kernel, slot)) {
        parts[producer->second] = {&node.results[0], slot};
      }
    }
    if (slots && parts.size() == slots->size()) {
      joins.concatenations.insert(call);
      joins.parts.merge(parts);
    } else {
      for (const Value& result : node.results) producers[result.name] = call;
    }
  }
}

}  // namespace

Joins find_joins(const Program& program) {
  Joins joins;
  for (const Function& function : program.functions) find_in(function.body, joins);
  return joins;
}

}  // namespace hone
