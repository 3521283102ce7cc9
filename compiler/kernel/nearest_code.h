#pragma once

#include "compiler/kernel/expr.h"

namespace hone {

/// `round(steps)`, marked as the rounding of a quantisation. The mark lets a pass reorder the
/// arithmetic in `steps`, so a value on the boundary between two codes may get either.
inline Expr nearest_code(const Expr& steps) {
  Expr::Node marked = *unary(Op::round, steps).operator->();
  marked.integer = 1;
  return Expr(marked);
}

inline bool is_nearest_code(const Expr& expr) {
  return expr->op == Op::round && expr->integer != 0;
}

}  // namespace hone
