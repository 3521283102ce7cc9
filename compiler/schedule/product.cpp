#include "compiler/schedule/product.h"

#include <utility>
#include <vector>

#include "compiler/schedule/access.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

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
    return factor_of(load, structure.kernel.type_of(load->name).shape, analysis);
  };
  return Product{stage.value->dtype, {factor(first), factor(second)}, stage.axes.size()};
}

const Expr& unconverted_factor(const Expr& term, size_t factor) {
  return term[factor]->op == Op::cast ? term[factor][0] : term[factor];
}

}  // namespace hone
