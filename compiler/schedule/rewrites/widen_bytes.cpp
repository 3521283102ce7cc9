#include "compiler/schedule/rewrites/widen_bytes.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/schedule/byte_products.h"
#include "compiler/schedule/edit_kernel.h"
#include "compiler/schedule/nest.h"

namespace hone {
namespace {

/// A copy pays only if several results read each of its elements.
bool is_reused(const Stage& stage, const Expr& factor) {
  const std::set<std::string> used = variables_of(factor);
  return std::ranges::any_of(
      stage.axes, [&](const Axis& axis) { return axis.extent != 1 && !used.contains(axis.name); });
}

struct WideCopy {
  Stage stage;
  Expr element;  ///< In place of the load.
};

/// A dimension that one axis walks keeps just the elements that are read. Any other, such as a
/// window's, is kept as far as it is read: the rest of an input's shape may lie past its end.
std::optional<WideCopy> wide_copy(const Kernel& kernel, const std::vector<Axis>& axes,
                                  const Expr& access) {
  const Shape shape = kernel.type_of(access->name).shape;
  Stage copy{fresh_name(kernel, access->name + "_wide")};
  std::vector<Expr> source;
  std::vector<Expr> indices;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (!is_data_free(access[d])) return std::nullopt;
    const std::set<std::string> used = variables_of(access[d]);
    std::vector<Axis> walkers = axes;
    std::erase_if(walkers, [&](const Axis& axis) { return !used.contains(axis.name); });
    const Expr position = variable(fresh_name(kernel, fmt::format("d{}", d)));
    if (walkers.empty()) {
      source.push_back(access[d]);
    } else if (walkers.size() == 1) {
      copy.axes.push_back({position->name, walkers[0].extent});
      source.push_back(substitute(access[d], {{walkers[0].name, position}}));
      indices.push_back(variable(walkers[0].name));
    } else {
      const int64_t last = bounds_of(access[d], ranges_of(axes)).high;
      const bool is_known = last < shape[d].as_integer().value_or(0);
      if (!is_known && kernel.find_input(access->name) != nullptr) return std::nullopt;
      copy.axes.push_back({position->name, is_known ? Expr(last + 1) : shape[d]});
      source.push_back(position);
      indices.push_back(access[d]);
    }
  }
  copy.value = cast(DType::i16, access.with_args(std::move(source)));
  return WideCopy{copy, load(copy.name, DType::i16, indices)};
}

/// The first product that has copies, with them. Nothing if none has.
std::optional<Kernel> widen_first(const Kernel& kernel) {
  for (size_t index = 0; index < kernel.stages.size(); ++index) {
    const Stage& stage = kernel.stages[index];
    if (!sums_byte_products(stage) || !is_reused(stage, stage.value[0]) ||
        !is_reused(stage, stage.value[1]))
      continue;
    const std::vector<Axis> axes = Nest{stage, stage.name}.axes();
    const std::optional<WideCopy> first = wide_copy(kernel, axes, stage.value[0][0]);
    const std::optional<WideCopy> second = wide_copy(kernel, axes, stage.value[1][0]);
    if (!first || !second) continue;
    Kernel result = kernel;
    result.stages[index].value =
        cast(DType::i32, first->element) * cast(DType::i32, second->element);
    result.stages.insert(result.stages.begin() + static_cast<ptrdiff_t>(index),
                         {first->stage, second->stage});
    return result;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Kernel> widen_bytes(const Kernel& kernel) {
  std::optional<Kernel> result;
  while (std::optional<Kernel> next = widen_first(result ? *result : kernel))
    result = std::move(next);
  return result;
}

}  // namespace hone
