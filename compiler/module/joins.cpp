#include "compiler/module/joins.h"

#include <algorithm>
#include <optional>

#include "compiler/graph/walk.h"
#include "compiler/kernel/simplify.h"
#include "compiler/loops/layout.h"
#include "compiler/schedule/rewrites/rewrites.h"

namespace hone {
namespace {

/// Where each input goes, by name.
using Parts = std::map<std::string, Joins::Part>;

/// Whether `load` reads all of a tensor that is that part of the stage.
bool reads_part(const Stage& stage, const Expr& load, const Shape& shape, const Joins::Part& part) {
  if (shape.size() != stage.axes.size()) return false;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Expr index = variable(stage.axes[d].name) - (d == part.slot.axis ? part.begin : 0);
    if (d != part.slot.axis && shape[d] != stage.axes[d].extent) return false;
    if (simplify(load[d] - index) != 0 && (shape[d] != 1 || load[d] != 0)) return false;
  }
  return true;
}

/// Matches `y[i] = select(i < 3, a[i], select(i < 5, b[i - 3], c[i - 5]))`.
std::optional<Parts> match_along(const Kernel& kernel, size_t axis) {
  const Stage& stage = kernel.stages[0];
  Joins::Part part{.slot = {axis, stage.axes[axis].extent}};
  Parts parts;
  for (Expr rest = stage.value;; rest = rest[2]) {
    const bool is_last = rest->op != Op::select;
    const Expr load = is_last ? rest : rest[1];
    if (load->op != Op::load) return std::nullopt;
    const Shape shape = kernel.type_of(load->name).shape;
    if (!reads_part(stage, load, shape, part) || !shape[axis].as_integer() ||
        !parts.emplace(load->name, part).second) {
      return std::nullopt;
    }
    part.begin += shape[axis]->integer;
    if (is_last) return part.slot.whole_extent == part.begin ? std::optional(parts) : std::nullopt;
    if (simplify(rest[0]) != simplify(less(variable(stage.axes[axis].name), part.begin)))
      return std::nullopt;
  }
}

std::optional<Parts> match_concatenation(const Kernel& kernel) {
  if (kernel.stages.size() != 1 || kernel.stages[0].kind != Stage::Kind::map ||
      kernel.inputs.size() < 2 || kernel.procedure) {
    return std::nullopt;
  }
  for (size_t axis = 0; axis < kernel.stages[0].axes.size(); ++axis) {
    std::optional<Parts> parts = match_along(kernel, axis);
    if (parts && parts->size() == kernel.inputs.size()) return parts;
  }
  return std::nullopt;
}

/// Its schedule may merge axes, but must leave a dimension at which the slot's rows start.
bool can_fill(const Kernel& kernel, const Slot& slot) {
  if (kernel.outputs.size() != 1 || kernel.procedure) return false;
  const std::string& output = kernel.outputs[0];
  // A rewrite can remove the access that kept two axes apart.
  std::vector<std::vector<std::string>> starts(1);
  for (const Rewrite* row : matching_rewrites(kernel, Rewrite::Purpose::parallelism))
    starts.push_back({row->name});
  return std::ranges::all_of(starts, [&](std::vector<std::string> rewrites) {
    const Shape merged = apply_with_cleanups(kernel, rewrites).type_of(output).shape;
    return slot_layout(merged, kernel.type_of(output).shape, slot).has_value();
  });
}

void find_in(const Block& block, Joins& joins) {
  std::map<std::string, int> uses;
  for (const std::string& result : block.results) ++uses[result];
  for (const Node& node : block.nodes)
    for_each_use(node, [&](const std::string& name) { ++uses[name]; });

  struct Piece {
    const KernelCall* call;
    Joins::Part part;
  };
  std::map<std::string, const KernelCall*> producers;
  std::map<std::string, std::vector<Piece>> pieces;  // Of each value that is joined in place.
  const auto add_pieces = [&](const std::string& value, const Joins::Part& part,
                              std::vector<Piece>& found) {
    if (uses[value] != 1) return false;
    if (const auto inner = pieces.find(value); inner != pieces.end()) {
      for (const auto& [call, within] : inner->second)
        found.push_back({call, {part.whole, part.slot, part.begin + within.begin}});
      return inner->second[0].part.slot.axis == part.slot.axis;
    }
    if (!producers.contains(value)) return false;
    found.push_back({producers[value], part});
    return can_fill(producers[value]->kernel, part.slot);
  };
  for (const Node& node : block.nodes) {
    for (const Block* inner : blocks_of(node)) find_in(*inner, joins);
    const auto* call = std::get_if<KernelCall>(&node.operation);
    if (call == nullptr) continue;
    const std::optional<Parts> parts = match_concatenation(call->kernel);
    std::vector<Piece> found;
    bool is_joined = parts.has_value();
    for (size_t i = 0; parts && is_joined && i < node.args.size(); ++i) {
      Joins::Part part = parts->at(call->kernel.inputs[i].name);
      part.whole = node.results.data();
      is_joined = add_pieces(node.args[i], part, found);
    }
    if (is_joined) {
      joins.concatenations.insert(call);
      for (const std::string& arg : node.args) pieces.erase(arg);
      pieces.emplace(node.results[0].name, std::move(found));
    } else {
      for (const Value& result : node.results) producers[result.name] = call;
    }
  }
  for (const auto& [value, all] : pieces) {
    for (const auto& [call, part] : all) joins.parts.emplace(call, part);
  }
}

}  // namespace

Joins find_joins(const Program& program) {
  Joins joins;
  for (const Function& function : program.functions) find_in(function.body, joins);
  return joins;
}

Expr offset_of(const Joins::Part& part) {
  const auto& [dtype, shape] = part.whole->type;
  return simplify(dense_layout(shape).strides[part.slot.axis] * (part.begin * byte_size(dtype)));
}

}  // namespace hone
