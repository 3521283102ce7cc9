#include "compiler/kernel/kernel.h"

#include <algorithm>
#include <limits>
#include <set>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/simplify.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"
#include "runtime/base/tensor.h"

namespace hone {
namespace {

std::set<std::string> axis_names(const Stage& stage) {
  std::set<std::string> names;
  for (const Axis& axis : stage.axes) names.insert(axis.name);
  for (const Axis& axis : stage.inner_axes) names.insert(axis.name);
  return names;
}

/// Binds sizes in one stage, renaming the axes that would capture one of the `incoming` names.
Stage bind_stage_sizes(Stage stage, const Bindings& sizes, const std::set<std::string>& incoming) {
  Bindings bindings = sizes;
  std::set<std::string> taken = axis_names(stage);
  for (std::vector<Axis>* axes : {&stage.axes, &stage.inner_axes}) {
    for (Axis& axis : *axes) {
      axis.extent = simplify(substitute(axis.extent, sizes));
      const std::string old_name = axis.name;
      if (incoming.contains(old_name)) {
        while (incoming.contains(axis.name) || !taken.insert(axis.name).second) axis.name += '_';
      }
      bindings.insert_or_assign(old_name, variable(axis.name));
    }
  }
  return stage.with_expressions([&](const Expr& expr) { return substitute(expr, bindings); });
}

}  // namespace

void require_within_limits(const TensorType& type) {
  std::vector<int64_t> least;
  for (const Expr& extent : type.shape) {
    if (extent->operations > limits::size_operations)
      throw InputError("an extent takes more than {} operations", limits::size_operations);
    least.push_back(std::max<int64_t>(extent.as_integer().value_or(1), 0));
  }
  count_elements(type.dtype, least);
}

std::vector<Expr> variables_for(const std::vector<Axis>& axes) {
  std::vector<Expr> variables;
  variables.reserve(axes.size());
  for (const Axis& axis : axes) variables.push_back(variable(axis.name));
  return variables;
}

Expr element_count(const Shape& shape) {
  Expr count = 1;
  for (const Expr& extent : shape) count = count * extent;
  return simplify(count);
}

std::optional<std::vector<int64_t>> static_shape(const Shape& shape) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) {
    const std::optional<int64_t> number = extent.as_integer();
    if (!number) return std::nullopt;
    extents.push_back(*number);
  }
  return extents;
}

Expr identity_of(Combiner combiner, DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  switch (combiner) {
    case Combiner::sum:
      return integer_constant(dtype, 0);
    case Combiner::prod:
      return integer_constant(dtype, 1);
    case Combiner::min:
      return is_float(dtype) ? float_constant(dtype, infinity) : max_value(dtype);
    case Combiner::max:
      return is_float(dtype) ? float_constant(dtype, -infinity) : min_value(dtype);
    case Combiner::replace:
    case Combiner::tuple:
      break;
  }
  HONE_UNREACHABLE();
}

Expr combine(Combiner combiner, const Expr& so_far, const Expr& next) {
  switch (combiner) {
    case Combiner::sum:
      return so_far + next;
    case Combiner::prod:
      return so_far * next;
    case Combiner::min:
      return minimum(so_far, next);
    case Combiner::max:
      return maximum(so_far, next);
    case Combiner::replace:
      return next;
    case Combiner::tuple:
      break;
  }
  HONE_UNREACHABLE();
}

TensorType Stage::type() const {
  TensorType result{value->dtype, {}};
  for (const Axis& axis : axes) result.shape.push_back(axis.extent);
  return result;
}

std::vector<Expr> Stage::expressions() const {
  std::vector<Expr> all{value};
  if (kind == Kind::scatter) {
    all.insert(all.end(), positions.begin(), positions.end());
    all.push_back(update);
  }
  return all;
}

Stage Stage::with_expressions(const std::function<Expr(const Expr&)>& change) const {
  Stage result = *this;
  result.value = change(value);
  if (kind == Kind::scatter) {
    for (Expr& position : result.positions) position = change(position);
    result.update = change(update);
  }
  return result;
}

const Input* Kernel::find_input(const std::string& tensor) const {
  const auto found = std::ranges::find(inputs, tensor, &Input::name);
  return found == inputs.end() ? nullptr : &*found;
}

const Stage* Kernel::find_stage(const std::string& tensor) const {
  const auto found = std::ranges::find(stages, tensor, &Stage::name);
  return found == stages.end() ? nullptr : &*found;
}

bool Kernel::is_output(const std::string& tensor) const {
  return std::ranges::find(outputs, tensor) != outputs.end();
}

TensorType Kernel::type_of(const std::string& tensor) const {
  if (const Input* input = find_input(tensor)) return input->type;
  const Stage* stage = find_stage(tensor);
  HONE_CHECK(stage != nullptr);
  return stage->type();
}

std::vector<std::string> sizes_of(const Kernel& kernel) {
  std::vector<std::string> sizes;
  const auto collect = [&](const Expr& expr, const std::set<std::string>& axes = {}) {
    for_each_node(expr, [&](const Expr& node) {
      if (node->op == Op::variable && !axes.contains(node->name) &&
          std::ranges::find(sizes, node->name) == sizes.end()) {
        sizes.push_back(node->name);
      }
    });
  };
  for (const Input& input : kernel.inputs) {
    for (const Expr& extent : input.type.shape) collect(extent);
  }
  for (const Stage& stage : kernel.stages) {
    for (const Axis& axis : stage.axes) collect(axis.extent);
    for (const Axis& axis : stage.inner_axes) collect(axis.extent);
    const std::set<std::string> axes = axis_names(stage);
    for (const Expr& expr : stage.expressions()) collect(expr, axes);
  }
  if (!kernel.procedure) return sizes;
  const std::set<std::string> own = names_declared(*kernel.procedure);
  for_each_step(kernel.procedure->steps, [&](const Step& step) {
    for (const Expr& operand : step.operands) collect(operand, own);
  });
  return sizes;
}

Kernel bind_sizes(const Kernel& kernel, const Bindings& sizes) {
  std::set<std::string> incoming;
  for (const auto& [name, value] : sizes) incoming.merge(variables_of(value));
  Kernel result = kernel;
  for (Input& input : result.inputs) {
    for (Expr& extent : input.type.shape) extent = simplify(substitute(extent, sizes));
  }
  for (Stage& stage : result.stages) stage = bind_stage_sizes(stage, sizes, incoming);
  if (kernel.procedure) result.procedure = adapted(*kernel.procedure, {}, sizes);
  return result;
}

Kernel simplify(const Kernel& kernel) {
  Kernel result = kernel;
  for (Stage& stage : result.stages) {
    Ranges ranges;
    for (const std::vector<Axis>* axes : {&stage.axes, &stage.inner_axes}) {
      for (const Axis& axis : *axes) {
        const int64_t extent = axis.extent.as_integer().value_or(0);
        if (extent > 0) ranges[axis.name] = {0, extent - 1};
      }
    }
    stage = stage.with_expressions([&](const Expr& expr) { return simplify(expr, ranges); });
  }
  return result;
}

Kernel remove_unused_stages(const Kernel& kernel) {
  std::set<std::string> used(kernel.outputs.begin(), kernel.outputs.end());
  for (size_t i = kernel.stages.size(); i-- > 0;) {
    if (!used.contains(kernel.stages[i].name)) continue;
    for (const Expr& expr : kernel.stages[i].expressions()) {
      for (const Expr& loaded : loads_of(expr)) used.insert(loaded->name);
    }
  }
  Kernel result = kernel;
  std::erase_if(result.stages, [&](const Stage& stage) { return !used.contains(stage.name); });
  return result;
}

}  // namespace hone
