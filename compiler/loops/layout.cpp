#include "compiler/loops/layout.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/kernel/vector_expr.h"
#include "compiler/schedule/nest.h"
#include "runtime/target/target.h"

namespace hone {
namespace {

class Flattener {
 public:
  Flattener(const std::vector<Axis>& axes, const Layouts& layouts)
      : axes_(axes), layouts_(layouts) {}

  Expr flatten(const Expr& expr, const Expr& condition) {
    if (expr->args.empty() && expr->op != Op::load) return expr;
    const Expr guard = needs_guard(expr) ? condition : boolean(true);
    auto& done = done_[guard];
    if (const auto found = done.find(expr); found != done.end()) return found->second;
    const Expr flat =
        expr->op == Op::select ? flatten_select(expr, guard) : flatten_other(expr, guard);
    return done.emplace(expr, flat).first->second;
  }

 private:
  Expr flatten_select(const Expr& expr, const Expr& guard) {
    const Expr test = flatten(expr[0], guard);
    const auto within = [&](const Expr& arm) { return guard == boolean(true) ? arm : guard & arm; };
    Expr if_true = flatten(expr[1], within(test));
    // A guarded read already gives zero.
    if (if_true->op == Op::read && if_true[1] != boolean(true) &&
        expr[2] == integer_constant(expr->dtype, 0)) {
      return if_true;
    }
    return select(test, if_true, flatten(expr[2], within(~test)));
  }

  Expr flatten_other(const Expr& expr, const Expr& guard) {
    std::vector<Expr> args;
    for (const Expr& arg : expr->args) args.push_back(flatten(arg, guard));
    if (expr->op == Op::checked) args.push_back(guard);
    const auto layout = expr->op == Op::load ? layouts_.find(expr->name) : layouts_.end();
    if (layout == layouts_.end()) return expr.with_args(std::move(args));
    return read(expr->name, expr->dtype, 1, layout->second.flat_index(args), {guard});
  }

  bool needs_guard(const Expr& expr) {
    if (expr->args.empty()) return false;
    if (const auto found = needs_guard_.find(expr); found != needs_guard_.end())
      return found->second;
    bool needs = expr->op == Op::checked ||
                 std::ranges::any_of(expr->args, [&](const Expr& arg) { return needs_guard(arg); });
    for (size_t d = 0; expr->op == Op::load && d < expr->args.size(); ++d) {
      needs = needs || !is_always_in_bounds(expr[d], layouts_.at(expr->name).shape[d], axes_);
    }
    return needs_guard_[expr] = needs;
  }

  template <typename T>
  using ByExpr = std::unordered_map<Expr, T, ExprHash>;

  const std::vector<Axis>& axes_;
  const Layouts& layouts_;
  ByExpr<bool> needs_guard_;
  ByExpr<ByExpr<Expr>> done_;  ///< By guard, then by expression.
};

}  // namespace

Expr Layout::flat_index(const std::vector<Expr>& indices) const {
  Expr flat = 0;
  for (size_t d = 0; d < indices.size(); ++d) flat = flat + (indices[d] - origin[d]) * strides[d];
  return simplify(flat);
}

Layout dense_layout(const Shape& shape) {
  Layout layout{shape, std::vector<Expr>(shape.size(), 0), shape, 1};
  for (size_t d = shape.size(); d-- > 0;) {
    layout.strides[d] = layout.elements;
    layout.elements = simplify(layout.elements * shape[d]);
  }
  return layout;
}

std::optional<Layout> slot_layout(const Shape& shape, const Shape& original, const Slot& slot) {
  const Expr step = dense_layout(original).strides[slot.axis];
  const Expr row = simplify(step * original[slot.axis]);
  Layout layout = dense_layout(shape);
  if (layout.elements == row) return layout;
  const auto outer = std::ranges::find(layout.strides.rbegin(), layout.strides.rend(), row).base();
  if (outer == layout.strides.begin()) return std::nullopt;
  layout.elements = simplify(step * slot.whole_extent);
  for (auto d = static_cast<size_t>(outer - layout.strides.begin()); d-- > 0;) {
    layout.strides[d] = layout.elements;
    layout.elements = simplify(layout.elements * shape[d]);
  }
  return layout;
}

std::optional<Shape> slot_shape(const Shape& shape, const Shape& original, const Slot& slot) {
  const Expr step = dense_layout(original).strides[slot.axis];
  const std::vector<Expr> strides = dense_layout(shape).strides;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] != original[slot.axis] || strides[d] != step) continue;
    Shape whole = shape;
    whole[d] = slot.whole_extent;
    return whole;
  }
  return std::nullopt;
}

Layout scratch_layout(const TensorType& type, const Region& region) {
  // Rows a multiple of this apart fall into at most two of an L1 cache's sets.
  constexpr int64_t conflicting_bytes = 2048;
  Layout layout{type.shape, type.shape, type.shape, 1};
  for (size_t d = type.shape.size(); d-- > 0;) {
    if (layout.elements.as_integer().value_or(1) * byte_size(type.dtype) % conflicting_bytes == 0) {
      layout.elements = simplify(layout.elements + Target::line_bytes / byte_size(type.dtype));
    }
    layout.origin[d] = region[d].begin;
    layout.strides[d] = layout.elements;
    layout.elements = simplify(layout.elements * region[d].capacity);
  }
  return layout;
}

Expr flatten_loads(const Expr& expr, const std::vector<Axis>& axes, const Layouts& layouts) {
  return Flattener(axes, layouts).flatten(expr, boolean(true));
}

}  // namespace hone
