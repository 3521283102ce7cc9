#include "compiler/kernel/flops.h"

#include <algorithm>
#include <set>

#include "compiler/kernel/simplify.h"
#include "compiler/kernel/text.h"
#include "compiler/kernel/tuple.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

using Names = std::set<std::string>;

/// Decoding a weight is the price of storing it small, and no part of the work.
double count_operations(const Expr& expr, const Names& constants = {}) {
  const auto is_constant = [&](const Expr& access) { return constants.contains(access->name); };
  double count = 0;
  for_each_node(expr, [&](const Expr& node) {
    if (!is_float(node->dtype) || !(is_unary(node->op) || is_binary(node->op))) return;
    const std::vector<Expr> loads = constants.empty() ? std::vector<Expr>{} : loads_of(node);
    if (loads.empty() || !std::ranges::all_of(loads, is_constant)) ++count;
  });
  return count;
}

double count_stage(const Stage& stage, const Bindings& sizes, const Names& constants) {
  const double elements = count_points(stage.axes, sizes);
  const double steps = count_points(stage.inner_axes, sizes);
  if (stage.combiner == Combiner::tuple) {
    const double step = count_operations(stage.value) + count_operations(merge_of(stage.tuple));
    return elements * (steps * step + count_operations(stage.tuple.result));
  }
  const bool combines = stage.kind != Stage::Kind::map && stage.combiner != Combiner::replace;
  const double combining = combines && is_float(stage.value->dtype) ? 1 : 0;
  if (stage.kind != Stage::Kind::scatter) {
    return elements * steps *
           (count_operations(stage.value, stage.kind == Stage::Kind::reduce ? constants : Names{}) +
            combining);
  }
  return elements * count_operations(stage.value) +
         steps * (count_operations(stage.update) + combining);
}

}  // namespace

double count_points(const std::vector<Axis>& axes, const Bindings& sizes) {
  double points = 1;
  for (const Axis& axis : axes) {
    const Expr extent = simplify(substitute(axis.extent, sizes));
    const std::optional<int64_t> number = extent.as_integer();
    if (!number) throw InputError("the extent {} has no value", to_text(extent));
    points *= static_cast<double>(std::max<int64_t>(*number, 0));
  }
  return points;
}

double count_flops(const Kernel& kernel, const Bindings& sizes) {
  Names constants;
  for (const Input& input : kernel.inputs) {
    if (input.is_constant) constants.insert(input.name);
  }
  double total = 0;
  for (const Stage& stage : kernel.stages) {
    bool is_constant = !kernel.is_output(stage.name) && static_shape(stage.type().shape);
    for (const Expr& expr : stage.expressions()) {
      for (const Expr& loaded : loads_of(expr)) is_constant &= constants.contains(loaded->name);
    }
    if (is_constant) {
      constants.insert(stage.name);
    } else {
      total += count_stage(stage, sizes, constants);
    }
  }
  return total;
}

}  // namespace hone
