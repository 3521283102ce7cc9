#include "compiler/passes/access.h"

#include <algorithm>

#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

bool uses_any(const Expr& expr, const std::vector<Axis>& axes) {
  return !axes_used(expr, axes).empty();
}

bool is_fixed(const Stage& stage) {
  const std::vector<Axis> axes = all_axes(stage);
  const auto uses_only_axes = [&](const Expr& expr) {
    return variables_of(expr).size() == axes_used(expr, axes).size();
  };
  return std::ranges::all_of(axes,
                             [](const Axis& axis) { return axis.extent->op == Op::constant; }) &&
         std::ranges::all_of(stage.expressions(), uses_only_axes);
}

bool runs_along(const Expr& index, const Expr& extent, const Axis& axis) {
  return extent == axis.extent && (index == variable(axis.name) || (extent == 1 && index == 0));
}

/// Whether different points of `axes` give the affine `index` different values: taken by growing
/// stride, each axis steps over all that the earlier ones reach.
bool separates(const Expr& index, const std::vector<Axis>& axes) {
  const Polynomial sum(index);
  std::vector<std::pair<int64_t, size_t>> strides;
  for (const size_t axis : axes_used(index, axes)) {
    strides.emplace_back(std::abs(sum.coefficient_of(variable(axes[axis].name))), axis);
  }
  std::ranges::sort(strides);
  int64_t reach = 0;
  for (size_t i = 0; i + 1 < strides.size(); ++i) {
    const std::optional<int64_t> extent = axes[strides[i].second].extent.as_integer();
    if (!extent) return false;
    reach += strides[i].first * (*extent - 1);
    if (strides[i + 1].first <= reach) return false;
  }
  return true;
}

}  // namespace

std::vector<Expr> loads_of(const Stage& stage) {
  if (stage.kind != Stage::Kind::scatter) return loads_of(stage.value);
  std::vector<Expr> loads;
  for (const Expr& expr : stage.expressions()) {
    for (const Expr& loaded : loads_of(expr)) {
      if (std::ranges::find(loads, loaded) == loads.end()) loads.push_back(loaded);
    }
  }
  return loads;
}

std::vector<size_t> axes_used(const Expr& expr, const std::vector<Axis>& axes) {
  const std::set<std::string> names = variables_of(expr);
  std::vector<size_t> used;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (names.contains(axes[i].name)) used.push_back(i);
  }
  return used;
}

std::optional<Stage> stage_for_part(const Expr& part, const Stage& stage) {
  Stage own{.value = part};
  for (const size_t axis : axes_used(part, stage.axes)) own.axes.push_back(stage.axes[axis]);
  return is_fixed(own) ? std::optional(own) : std::nullopt;
}

std::set<std::string> constant_tensors(const Kernel& kernel) {
  std::set<std::string> constants;
  for (const Input& input : kernel.inputs) {
    if (input.is_constant) constants.insert(input.name);
  }
  const auto is_constant = [&](const Expr& loaded) { return constants.contains(loaded->name); };
  for (const Stage& stage : kernel.stages) {
    if (std::ranges::all_of(loads_of(stage), is_constant) && is_fixed(stage)) {
      constants.insert(stage.name);
    }
  }
  return constants;
}

std::vector<const Stage*> combining_stages(const Kernel& kernel) {
  std::vector<const Stage*> stages;
  for (const Stage& stage : kernel.stages) {
    if (stage.kind != Stage::Kind::map) stages.push_back(&stage);
  }
  if (stages.empty()) return stages;
  const std::set<std::string> constants = constant_tensors(kernel);
  std::erase_if(stages, [&](const Stage* stage) { return constants.contains(stage->name); });
  return stages;
}

std::vector<Axis> all_axes(const Stage& stage) {
  std::vector<Axis> axes = stage.axes;
  axes.insert(axes.end(), stage.inner_axes.begin(), stage.inner_axes.end());
  return axes;
}

std::vector<StageLoad> accesses_to(const Kernel& kernel, const std::string& tensor) {
  std::vector<StageLoad> accesses;
  for (const Stage& stage : kernel.stages) {
    for (const Expr& loaded : loads_of(stage)) {
      if (loaded->name == tensor) accesses.push_back({&stage, loaded});
    }
  }
  return accesses;
}

std::optional<StageLoad> sole_access(const Kernel& kernel, const std::string& tensor) {
  const std::vector<StageLoad> accesses = accesses_to(kernel, tensor);
  if (accesses.size() != 1) return std::nullopt;
  return accesses[0];
}

bool is_indirect(const Expr& load) {
  bool found = false;
  for (const Expr& index : load->args) {
    for_each_node(
        index, [&](const Expr& node) { found |= node->op == Op::load || node->op == Op::checked; });
  }
  return found;
}

bool is_affine(const StageLoad& access) {
  if (is_indirect(access.load)) return false;
  const std::vector<Axis> axes = all_axes(*access.stage);
  for (const Expr& index : access.load->args) {
    const Polynomial sum(index);
    for (const Polynomial::Term& term : sum.terms()) {
      if (term.atoms.size() == 1 && term.atoms[0]->op == Op::variable) continue;
      if (uses_any(Polynomial(term).to_expr(), axes)) return false;
    }
  }
  return true;
}

bool reads_once(const StageLoad& access) {
  if (access.stage->kind == Stage::Kind::scatter || !is_affine(access)) return false;
  std::vector<Axis> axes = all_axes(*access.stage);
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  return axes_used(access.load, axes).size() == axes.size() &&
         std::ranges::all_of(access.load->args,
                             [&](const Expr& index) { return separates(index, axes); });
}

bool is_permutation(const StageLoad& access, const Shape& shape) {
  std::vector<Axis> left = access.stage->axes;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const Expr& index = access.load[dim];
    if (shape[dim] == 1 && index == 0) continue;
    if (std::erase_if(left,
                      [&](const Axis& axis) { return runs_along(index, shape[dim], axis); }) == 0) {
      return false;
    }
  }
  return std::ranges::all_of(left, [](const Axis& axis) { return axis.extent == 1; });
}

bool is_identity(const StageLoad& access, const Shape& shape) {
  return shape.size() == access.stage->axes.size() && common_rows(access, shape) == shape.size();
}

size_t common_rows(const StageLoad& access, const Shape& shape) {
  const std::vector<Axis>& axes = access.stage->axes;
  size_t dim = 0;
  while (dim < std::min(shape.size(), axes.size()) &&
         runs_along(access.load[dim], shape[dim], axes[dim])) {
    ++dim;
  }
  return dim;
}

bool is_window(const StageLoad& access) {
  return std::ranges::any_of(access.load->args, [&](const Expr& index) {
    return uses_any(index, access.stage->axes) && uses_any(index, access.stage->inner_axes);
  });
}

bool is_view(const Stage& stage) {
  if (stage.kind != Stage::Kind::map) return false;
  return stage.value->op == Op::constant ||
         (stage.value->op == Op::load && is_affine({&stage, stage.value}));
}

bool is_guarded(const Stage& stage) {
  bool found = false;
  for_each_node(stage.value, [&](const Expr& node) {
    found |= node->op == Op::select && loads_of(node[0]).empty();
  });
  return found;
}

std::optional<std::pair<Expr, Expr>> contraction_operands(const Stage& stage) {
  if (stage.kind != Stage::Kind::reduce) return std::nullopt;
  std::optional<Expr> first;
  for (const Expr& loaded : loads_of(stage.value)) {
    if (!uses_any(loaded, stage.inner_axes)) continue;
    if (!first) first = loaded;
    if (axes_used(*first, stage.axes) != axes_used(loaded, stage.axes))
      return std::pair(*first, loaded);
  }
  return std::nullopt;
}

bool is_plain_reduction(const Stage& stage) {
  return stage.kind == Stage::Kind::reduce && !contraction_operands(stage) &&
         std::ranges::none_of(loads_of(stage.value),
                              [&](const Expr& loaded) { return is_window({&stage, loaded}); });
}

std::optional<Contraction> sole_contraction(const Kernel& kernel) {
  const std::vector<const Stage*> stages = combining_stages(kernel);
  const auto operands = stages.size() == 1 ? contraction_operands(*stages[0]) : std::nullopt;
  if (!operands) return std::nullopt;
  const auto& [first, second] = *operands;
  const std::set<std::string> constants = constant_tensors(kernel);
  return Contraction{{stages[0], first},
                     {stages[0], second},
                     constants.contains(first->name) || constants.contains(second->name)};
}

bool is_product_of_activations(const Kernel& kernel) {
  const std::optional<Contraction> contraction = sole_contraction(kernel);
  return contraction && !contraction->has_weights && !contraction->has_window();
}

bool sums_products(const Stage& stage) {
  return stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::sum &&
         stage.value->op == Op::mul;
}

}  // namespace hone
