#include "compiler/schedule/product.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/kernel/polynomial.h"
#include "compiler/schedule/access.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

AxisSet even_axes_of(const Expr& load, const std::vector<Axis>& axes) {
  AxisSet even = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const Expr name = variable(axes[axis].name);
    const auto is_even = [&](const Expr& index) {
      Polynomial rest(index);
      rest += Polynomial(name) * -rest.coefficient_of(name);
      return !variables_of(rest.to_expr()).contains(name->name);
    };
    if (std::ranges::all_of(load->args, is_even)) even |= only(axis);
  }
  return even;
}

Product::Factor factor_of(const Expr& load, const Shape& shape, AccessAnalysis& analysis) {
  const Access access = analysis.access_of(load, shape);
  Product::Factor factor{load->name, load->dtype, access.axes};
  for (size_t axis = 0; axis < access.strides.size(); ++axis) {
    if (access.strides[axis] == 1) factor.contiguous_axes |= only(axis);
  }
  // A stride over a symbolic extent holds only at the planned size.
  AxisSet outer_axes = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (!shape[d].as_integer()) factor.contiguous_axes &= ~outer_axes;
    outer_axes |= analysis.axes_of(load[d]);
  }
  return factor;
}

}  // namespace

std::optional<Product> product_of(const Structure& structure, const Nest& nest) {
  const Stage& stage = nest.stage;
  if (stage.kind != Stage::Kind::reduce || stage.combiner != Combiner::sum ||
      stage.value->op != Op::mul || loads_of(stage.value).size() != 2) {
    return std::nullopt;
  }
  const std::vector<Axis> axes = nest.axes();
  if (axes.size() > limits::stage_axes) return std::nullopt;
  const Expr& first = unconverted_factor(stage.value, 0);
  const Expr& second = unconverted_factor(stage.value, 1);
  if (first->op != Op::load || second->op != Op::load || first->name == second->name)
    return std::nullopt;
  std::vector<int64_t> extents;
  for (const Axis& axis : axes) extents.push_back(planned_extent(axis.extent, {}));
  AccessAnalysis analysis(axes, std::move(extents), {});
  const auto factor = [&](const Expr& load) {
    Product::Factor made = factor_of(load, structure.kernel.type_of(load->name).shape, analysis);
    made.even_axes = even_axes_of(load, axes);
    return made;
  };
  Product product{stage.value->dtype, {factor(first), factor(second)}, stage.axes.size()};
  for (const Axis& axis : axes) product.extents.push_back(axis.extent.as_integer());
  return product;
}

const Expr& unconverted_factor(const Expr& term, size_t factor) {
  return term[factor]->op == Op::cast ? term[factor][0] : term[factor];
}

}  // namespace hone
