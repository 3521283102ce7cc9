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

/// The form that the extent takes for large sizes, if that holds for all.
///
///     max(h - 2, 0) + min(h, 2)  ->  h
Expr without_idle_clamps(const Expr& extent);

}  // namespace hone::ops
