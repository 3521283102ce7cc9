#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/loops/slot.h"
#include "compiler/loops/span.h"

namespace hone {

/// Where a tensor's elements lie in its buffer.
struct Layout {
  Shape shape;  ///< Of the whole tensor, though the buffer may hold only a region.
  std::vector<Expr> origin;
  std::vector<Expr> strides;
  Expr elements;

  Expr flat_index(const std::vector<Expr>& indices) const;
};

using Layouts = std::map<std::string, Layout>;

Layout dense_layout(const Shape& shape);

/// For a tensor of `original` shape that lies in `slot`, and is indexed as `shape`, in which some
/// axes may be merged. None if that has merged the slot's axis with the one before it.
std::optional<Layout> slot_layout(const Shape& shape, const Shape& original, const Slot& slot);

/// The same as the shape of a dense tensor. The slot's axis must not be merged with any other.
std::optional<Shape> slot_shape(const Shape& shape, const Shape& original, const Slot& slot);

/// Room for `region` of a tensor, with strides that spread its rows over the cache's sets.
Layout scratch_layout(const TensorType& type, const Region& region);

/// Turns each load into a `read` at a flat index. A read that could be out of bounds, and each
/// `checked`, takes the conditions of the selects around it as its next operand, after which
/// evaluating both arms of a select is safe. Loads of tensors with no layout stay.
///
///     select(0 < i, x[i - 1, j], 1.0)  ->  select(0 < i, read x(8 * i + j - 8, 0 < i), 1.0)
Expr flatten_loads(const Expr& expr, const std::vector<Axis>& axes, const Layouts& layouts);

}  // namespace hone
