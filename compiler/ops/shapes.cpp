#include "compiler/ops/shapes.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "compiler/kernel/simplify.h"
#include "compiler/kernel/text.h"
#include "compiler/ops/shape_mismatch.h"
#include "runtime/base/error.h"
#include "runtime/base/tensor.h"

namespace hone::ops {
namespace {

Expr number(size_t value) { return static_cast<int64_t>(value); }
Expr count_if(const Expr& flag) { return select(flag, 1, 0); }

bool differ(const Expr& a, const Expr& b) { return a.as_integer() && b.as_integer() && a != b; }

/// Whether `clamped` is `max(whole, 0)`, or `min(whole, c)` with c > 1, so that each is 1 only when
/// the other is.
bool is_clamp_of(const Expr& clamped, const Expr& whole) {
  const auto clamps = [&](size_t side) {
    const Expr& limit = clamped[1 - side];
    return clamped[side] == whole &&
           (clamped->op == Op::max ? limit == 0 : limit.as_integer().value_or(0) > 1);
  };
  return (clamped->op == Op::min || clamped->op == Op::max) && (clamps(0) || clamps(1));
}

/// Whether `result` came from broadcasting `extent` with others.
bool covers(const Expr& result, const Expr& extent) {
  if (result == extent) return true;
  return result->op == Op::select && result[0] == equal(result[2], 1) &&
         (covers(result[1], extent) || covers(result[2], extent));
}

/// Whether `part` is `min(whole, limit)` with a positive limit. It is then 1 whenever `whole` is,
/// so `whole` is never stretched to it.
bool is_cut_to(const Expr& part, const Expr& whole) {
  const auto cuts = [&](size_t side) {
    return part[side] == whole && bounds_of(part[1 - side]).low > 0;
  };
  return part->op == Op::min && !whole.as_integer() && (cuts(0) || cuts(1));
}

Expr broadcast_extents(const Expr& a, const Expr& b) {
  if (b == 1 || covers(a, b) || is_clamp_of(b, a) || is_cut_to(b, a)) return a;
  if (a == 1 || covers(b, a) || is_clamp_of(a, b) || is_cut_to(a, b) || b.as_integer()) return b;
  // Either may be the one that is named twice. Were it always `a`, a chain would double each time.
  constexpr int few_operations = 8;
  const bool is_long = a->operations > b->operations + few_operations;
  return simplify(is_long ? select(equal(b, 1), a, b) : select(equal(a, 1), b, a));
}

/// Whether `extent` may turn out to be one of a reshape's marks, -1 and 0. A plain expression of
/// sizes is taken at its word.
bool may_be_mark(const Expr& extent) {
  return extent.as_integer() || extent->op == Op::select || reads_tensor(extent);
}

/// Whether `extent` rests on a size that `shape` lacks, and so may be 0 beside a full tensor.
bool is_foreign_to(const Shape& shape, const Expr& extent) {
  std::set<std::string> sizes = variables_of(extent);
  for (const Expr& own : shape) {
    for (const std::string& size : variables_of(own)) sizes.erase(size);
  }
  return !sizes.empty();
}

}  // namespace

std::string describe(const Shape& shape) {
  std::string text;
  for (const Expr& extent : shape) text += (text.empty() ? "" : ", ") + to_text(extent);
  return "[" + text + "]";
}

bool reads_tensor(const Expr& expr) { return !loads_of(expr).empty(); }

void require_rank(std::string_view what, const TensorType& type, size_t rank) {
  if (type.shape.size() != rank) {
    throw InputError("{} must have rank {}, but is {}", what, rank, to_text(type));
  }
}

void require_rank_at_least(std::string_view what, const TensorType& type, size_t rank) {
  if (type.shape.size() < rank) {
    throw InputError("{} must have rank {} or more, but is {}", what, rank, to_text(type));
  }
}

void require_float(std::string_view what, const TensorType& type) {
  if (!is_float(type.dtype)) throw InputError("{} must be floats, but is {}", what, to_text(type));
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) throw InputError("rank {} has no axis {}", rank, axis);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::vector<size_t> normalize_axes(const std::vector<int64_t>& axes, size_t rank) {
  std::vector<size_t> result;
  for (const int64_t axis : axes) {
    const size_t position = normalize_axis(axis, rank);
    if (std::ranges::count(result, position) > 0)
      throw InputError("axis {} is given twice", position);
    result.push_back(position);
  }
  return result;
}

std::vector<size_t> axes_from(size_t first, size_t rank) {
  std::vector<size_t> axes(rank - std::min(first, rank));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::vector<Expr> axis_flags(const std::vector<Expr>& axes, size_t rank) {
  const std::vector<Expr> yes(axes.size(), integer_constant(DType::boolean, 1));
  return spread(yes, axes, std::vector<Expr>(rank, integer_constant(DType::boolean, 0)));
}

std::vector<Expr> spread(const std::vector<Expr>& values, const std::vector<Expr>& axes,
                         std::vector<Expr> defaults) {
  if (values.size() != axes.size()) {
    throw InputError("{} values are given for {} axes", values.size(), axes.size());
  }
  const size_t rank = defaults.size();
  require_possible_rank(rank);
  if (const auto known = static_shape(axes)) normalize_axes(*known, rank);
  if (axes.size() > rank) throw InputError("{} axes are named, of {}", axes.size(), rank);
  for (size_t k = 0; k < axes.size(); ++k) {
    const Expr axis =
        checked(select(less(axes[k], 0), axes[k] + number(rank), axes[k]), number(rank));
    for (size_t d = 0; d < rank; ++d) {
      defaults[d] = simplify(select(equal(axis, number(d)), values[k], defaults[d]));
    }
  }
  return defaults;
}

Expr common_extent(std::string_view what, const Expr& a, const Expr& b) {
  if (differ(a, b)) throw ShapeMismatch("{} differ: {} and {}", what, to_text(a), to_text(b));
  return b.as_integer() || is_clamp_of(a, b) ? b : a;
}

TensorType expect_shape(std::string_view what, const TensorType& type, const Shape& shape) {
  const auto may_match = [](const Expr& a, const Expr& b) { return !differ(a, simplify(b)); };
  if (!std::ranges::equal(type.shape, shape, may_match)) {
    throw ShapeMismatch("{} must have the shape {}, but is {}", what, describe(shape),
                        to_text(type));
  }
  return {type.dtype, shape};
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const Expr x = back <= a.size() ? a[a.size() - back] : 1;
    const Expr y = back <= b.size() ? b[b.size() - back] : 1;
    if (differ(x, y) && x != 1 && y != 1) {
      throw ShapeMismatch("the shapes {} and {} do not broadcast", describe(a), describe(b));
    }
    result[result.size() - back] = broadcast_extents(x, y);
  }
  return result;
}

Shape fit_for_broadcast(Shape shape, const Shape& to) {
  bool fits = shape.size() <= to.size();
  for (size_t back = 1; fits && back <= shape.size(); ++back) {
    Expr& extent = shape[shape.size() - back];
    const Expr& wanted = to[to.size() - back];
    fits = extent == 1 || !differ(extent, wanted);
    if (is_clamp_of(extent, wanted) || is_clamp_of(wanted, extent)) extent = wanted;
  }
  if (!fits) throw ShapeMismatch("{} does not broadcast to {}", describe(shape), describe(to));
  return shape;
}

Shape reshaped(const Shape& old, Shape wanted, bool zero_copies) {
  const auto refuse = [&, given = wanted] {
    return ShapeMismatch("cannot reshape {} to {}", describe(old), describe(given));
  };
  require_possible_rank(wanted.size());
  if (std::ranges::count(wanted, Expr(-1)) > 1) throw refuse();
  Expr others = 1;
  std::vector<size_t> inferable;
  for (size_t d = 0; d < wanted.size(); ++d) {
    Expr& extent = wanted[d];
    const bool is_plain = !may_be_mark(extent);
    if (zero_copies && d < old.size() && (!is_plain || is_foreign_to(old, extent))) {
      extent = simplify(select(equal(extent, 0), old[d], extent));
    }
    const bool may_be_inferred = !is_plain && may_be_mark(extent);
    if (may_be_inferred) inferable.push_back(d);
    others = others * (may_be_inferred ? select(equal(extent, -1), 1, extent) : extent);
  }
  for (const size_t d : inferable) {
    Expr& extent = wanted[d];
    extent = simplify(select(equal(extent, -1), element_count(old) / others, extent));
    if (extent.as_integer().value_or(0) < 0) throw refuse();
  }
  if (differ(element_count(old), element_count(wanted))) throw refuse();
  return wanted;
}

Shape squeezed(const Shape& shape, const std::vector<Expr>& axes) {
  const std::vector<Expr> dropped = axis_flags(axes, shape.size());

  Shape result(shape.size() - axes.size(), 1);
  Expr position = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (dropped[d].as_integer() == 1 && differ(shape[d], 1)) {
      throw InputError("cannot squeeze axis {} of {}", d, describe(shape));
    }
    for (size_t k = 0; k < result.size(); ++k) {
      result[k] = simplify(select(~dropped[d] & equal(position, number(k)), shape[d], result[k]));
    }
    position = simplify(position + count_if(~dropped[d]));
  }
  return result;
}

Shape squeezed(const Shape& shape) {
  Shape result = shape;
  std::erase(result, Expr(1));
  return result;
}

Shape unsqueezed(const Shape& shape, const std::vector<Expr>& axes) {
  const std::vector<Expr> added = axis_flags(axes, shape.size() + axes.size());
  Shape result;
  Expr source = 0;
  for (const Expr& is_added : added) {
    Expr extent = 1;
    for (size_t d = 0; d < shape.size(); ++d) {
      extent = select(~is_added & equal(source, number(d)), shape[d], extent);
    }
    result.push_back(simplify(extent));
    source = simplify(source + count_if(~is_added));
  }
  return result;
}

Stride slice_of(const Expr& extent, const Expr& begin, const Expr& end, const Expr& step) {
  if (step == 0) throw InputError("the step of a slice is 0");
  // A step past any extent takes one element, and would overflow the arithmetic on sizes.
  constexpr int64_t longest = int64_t{1} << 48;
  if (const auto known = step.as_integer();
      known && std::clamp(*known, -longest, longest) != known) {
    const Stride unit = slice_of(extent, begin, end, *known < 0 ? -1 : 1);
    return {unit.begin, 1, simplify(minimum(unit.count, 1))};
  }
  const Expr backward = count_if(less(step, 0));
  const auto clamp = [&](const Expr& bound) {
    const Expr last = extent - backward;
    // Exporters write the limits of either `int32_t` or `int64_t` for "as far as it goes".
    constexpr int64_t far = std::numeric_limits<int32_t>::max();
    const int64_t known = extent.as_integer() ? 0 : bound.as_integer().value_or(0);
    if (known >= far || known <= -far) return known > 0 ? last : -backward;
    return select(less(bound, 0), maximum(bound + extent, -backward), minimum(bound, last));
  };
  const Expr first = simplify(clamp(begin));
  const Expr distance = select(less(step, 0), first - clamp(end), clamp(end) - first);
  // With no clamp, the extents of neighbouring slices add up to that of their union.
  if (step == 1 && begin.as_integer() > 0 && end.as_integer() >= begin.as_integer() &&
      end->integer < INT32_MAX) {
    return {first, step, simplify(distance)};
  }
  const Expr stride = select(less(step, 0), -maximum(step, -max_value(DType::i64)), step);
  return {first, step, simplify(maximum((distance - 1) / stride + 1, 0))};
}

}  // namespace hone::ops
