#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>

#include "compiler/kernel/expr.h"

namespace hone {

/// The integers from `low` to `high`, both included. The limits of `int64_t` mean "unbounded".
struct Interval {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  bool operator==(const Interval&) const = default;
};

/// What is known of variables. One that is not listed is only known not to be negative.
using Ranges = std::map<std::string, Interval>;

/// Bounds on an `i64` expression.
Interval bounds_of(const Expr& expr, const Ranges& ranges = {});

/// Puts `i64` arithmetic into a canonical sum of products, so that equal shapes and indices compare
/// equal, and decides the comparisons and selects that the ranges settle. Float arithmetic is left
/// as it is. Index arithmetic is taken not to overflow, nor to divide by a symbolic zero.
///
///     (16 * y + r + x) / 16  ->  y       when 0 <= r < 3 and 0 <= x < 14
///     b * s * 768 / (b * 64) ->  s * 12
Expr simplify(const Expr& expr, const Ranges& ranges = {});

}  // namespace hone
