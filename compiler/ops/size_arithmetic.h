#pragma once

#include <functional>

#include "compiler/kernel/expr.h"

namespace hone::ops {

/// Whether `expr` is plain arithmetic and logic on symbolic sizes, as extents must be.
bool is_size_arithmetic(const Expr& expr);

/// Restates what exporters compute from symbolic sizes as such arithmetic where it can, in one form
/// for equal extents. Floats are taken to hold sizes exactly. `require` is given each condition
/// that the result rests on; all hold unless a size is 0.
///
///     i64(floor(f32(h) * 0.5))    ->  h / 2
///     trunc_div(h - 1, 8) + 1     ->  (h + 7) / 8, if 0 <= h - 1
///     ((h + 3) / 4 + 1) / 2       ->  (h + 7) / 8
Expr as_size_arithmetic(const Expr& expr, const std::function<void(const Expr&)>& require);

}  // namespace hone::ops
