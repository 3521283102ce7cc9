#include "compiler/ops/rows.h"

#include <utility>

#include "compiler/kernel/simplify.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

std::vector<Expr> flags_of(const std::vector<size_t>& axes, size_t rank) {
  std::vector<Expr> flags(rank, integer_constant(DType::boolean, 0));
  for (const size_t axis : axes) flags.at(axis) = integer_constant(DType::boolean, 1);
  return flags;
}

bool always(const Expr& flag) { return flag.as_integer() == 1; }
bool never(const Expr& flag) { return flag.as_integer() == 0; }

}  // namespace

Rows::Rows(const Shape& shape, const std::vector<size_t>& axes, bool keep_dims)
    : Rows(shape, flags_of(axes, shape.size()), keep_dims) {}

Rows::Rows(const Shape& shape, const std::vector<Expr>& is_reduced, bool keep_dims)
    : is_reduced_(is_reduced), keep_dims_(keep_dims) {
  for (size_t d = 0; d < shape.size(); ++d) {
    const Expr& flag = is_reduced[d];
    HONE_CHECK(keep_dims || flag.as_integer());
    if (keep_dims || never(flag)) outer_.push_back(simplify(select(flag, 1, shape[d])));
    if (!never(flag)) inner_.push_back(simplify(select(flag, shape[d], 1)));
  }
}

Expr Rows::length(DType dtype) const { return simplify(cast(dtype, element_count(inner_))); }

Index Rows::element(const Index& row, const Index& r) const {
  Index index;
  auto next_outer = row.begin();
  auto next_inner = r.begin();
  for (const Expr& flag : is_reduced_) {
    const Expr outer = keep_dims_ || never(flag) ? *next_outer++ : 0;
    const Expr inner = never(flag) ? 0 : *next_inner++;
    index.push_back(always(flag) ? inner : outer + inner);
  }
  return index;
}

Index Rows::row_of(const Index& element) const {
  Index row;
  for (size_t d = 0; d < element.size(); ++d) {
    if (keep_dims_ || never(is_reduced_[d])) row.push_back(select(is_reduced_[d], 0, element[d]));
  }
  return row;
}

Index Rows::position_in_row(const Index& element) const {
  Index position;
  for (size_t d = 0; d < element.size(); ++d) {
    if (!never(is_reduced_[d])) position.push_back(select(is_reduced_[d], element[d], 0));
  }
  return position;
}

Operand Rows::reduce(KernelBuilder& k, std::string name, Combiner combiner,
                     const KernelBuilder::Element& term) const {
  return k.reduce(std::move(name), outer_, combiner, inner_,
                  [&](const Index& row, const Index& r) { return term(element(row, r)); });
}

}  // namespace hone::ops
