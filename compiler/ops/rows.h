#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "compiler/ops/kernel_builder.h"

namespace hone::ops {

/// A tensor seen as rows: one row holds the elements that are reduced together.
class Rows {
 public:
  /// With `keep_dims`, a row's place has the tensor's rank, with extent 1 along `axes`.
  Rows(const Shape& shape, const std::vector<size_t>& axes, bool keep_dims = false);

  /// `is_reduced` has a `bool` for each dimension. One that is only known at run time gives both an
  /// outer and an inner axis, one of which turns out to have extent 1; it needs `keep_dims`.
  Rows(const Shape& shape, const std::vector<Expr>& is_reduced, bool keep_dims);

  const Shape& outer() const { return outer_; }
  const Shape& inner() const { return inner_; }

  /// The number of elements in a row, as a `dtype`.
  Expr length(DType dtype) const;

  /// The tensor's index of element `r` of row `row`.
  Index element(const Index& row, const Index& r) const;

  /// The two halves of the inverse.
  Index row_of(const Index& element) const;
  Index position_in_row(const Index& element) const;

  /// A stage that combines `term`, a function of the tensor's index, over each row.
  Operand reduce(KernelBuilder& k, std::string name, Combiner combiner,
                 const KernelBuilder::Element& term) const;

 private:
  std::vector<Expr> is_reduced_;
  bool keep_dims_;
  Shape outer_;
  Shape inner_;
};

}  // namespace hone::ops
