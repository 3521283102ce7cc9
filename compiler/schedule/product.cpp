#include "compiler/schedule/product.h"

#include <set>
#include <vector>

#include "compiler/kernel/polynomial.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

Product::Factor factor_of(const Expr& load, const Shape& shape, const std::vector<Axis>& axes) {
  Polynomial offset;
  for (size_t d = 0; d < shape.size(); ++d)
    offset = offset * Polynomial(shape[d]) + Polynomial(load[d]);
  const std::set<std::string> used = variables_of(load);
  Product::Factor factor{load->name, load->dtype};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const std::string& name = axes[axis].name;
    if (!used.contains(name)) continue;
    factor.axes |= uint64_t{1} << axis;
    if (!variables_of((offset - Polynomial(variable(name))).to_expr()).contains(name))
      factor.contiguous_axes |= uint64_t{1} << axis;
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
  const auto factor = [&](const Expr& load) {
    return factor_of(load, structure.kernel.type_of(load->name).shape, axes);
  };
  return Product{stage.value->dtype, {factor(first), factor(second)}, stage.axes.size()};
}

const Expr& unconverted_factor(const Expr& term, size_t factor) {
  return term[factor]->op == Op::cast ? term[factor][0] : term[factor];
}

}  // namespace hone
