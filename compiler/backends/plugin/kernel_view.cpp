#include "compiler/backends/plugin/kernel_view.h"

#include <algorithm>

#include "compiler/kernel/spelling.h"
#include "compiler/schedule/nest.h"

namespace hone::plugin {

KernelView::KernelView(const Kernel& kernel, const std::string& model) {
  for (const Input& input : kernel.inputs) add_tensor(input.name, input.type, {}).kind = "input";
  for (const Stage& stage : kernel.stages) {
    const bool reduces = stage.kind == Stage::Kind::reduce && stage.combiner != Combiner::tuple;
    hone_plugin_tensor& tensor = add_tensor(stage.name, stage.type(), stage.inner_axes);
    tensor.kind = stage.kind == Stage::Kind::map ? "map"
                  : reduces                      ? keep(to_string(stage.combiner))
                                                 : "other";
    tensor.is_output = kernel.is_output(stage.name) ? 1 : 0;
    std::vector<Axis> axes = stage.axes;
    axes.insert(axes.end(), stage.inner_axes.begin(), stage.inner_axes.end());
    if (Known known; reduces || stage.kind == Stage::Kind::map)
      tensor.value = view_of(stage.value, axes, known);
  }
  const std::set<std::string> constants = constants_of(kernel);
  for (hone_plugin_tensor& tensor : tensors_)
    tensor.is_constant = constants.contains(tensor.name) ? 1 : 0;
  view_ = {keep(model), tensors_.size(), tensors_.data()};
}

hone_plugin_tensor& KernelView::add_tensor(const std::string& name, const TensorType& type,
                                           const std::vector<Axis>& reduced) {
  std::vector<int64_t>& extents = extents_.emplace_back(static_shape(type.shape).value());
  for (const Axis& axis : reduced) extents.push_back(axis.extent.as_integer().value());
  return tensors_.emplace_back(hone_plugin_tensor{.name = keep(name),
                                                  .type = keep(to_string(type.dtype)),
                                                  .rank = type.shape.size(),
                                                  .reduced_rank = reduced.size(),
                                                  .extents = extents.data()});
}

const hone_expression* KernelView::view_of(const Expr& expr, const std::vector<Axis>& axes,
                                           Known& known) {
  if (const auto found = known.find(expr); found != known.end()) return found->second;
  std::vector<const hone_expression*>& operands = operands_.emplace_back();
  for (const Expr& arg : expr->args) operands.push_back(view_of(arg, axes, known));
  hone_expression view{keep(expr->op == Op::variable ? "axis" : to_string(expr->op)),
                       keep(to_string(expr->dtype)),
                       expr->op == Op::constant ? expr->integer : 0,
                       expr->real,
                       operands.size(),
                       operands.data()};
  if (expr->op == Op::variable)
    view.integer = std::ranges::find(axes, expr->name, &Axis::name) - axes.begin();
  if (expr->op == Op::load)
    view.integer =
        std::ranges::find(tensors_, expr->name, &hone_plugin_tensor::name) - tensors_.begin();
  return known[expr] = &expressions_.emplace_back(view);
}

}  // namespace hone::plugin
