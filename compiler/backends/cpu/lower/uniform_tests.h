#pragma once

#include <functional>

#include "compiler/backends/cpu/lower/tile.h"
#include "compiler/loops/span.h"

/// Turns the selects whose tests are uniform across a register tile into control flow.
namespace hone {

/// Ends a reduction's loops where the data says that no terms are left:
///
///     sum(select(r < length[i], x[i, r], 0) for r < longest)
///     sum(x[i, r] for r < min(length[i], longest))
///
/// It applies to each bound that is the same for all of `tile`. It shortens the reduced axes of
/// `region`, and returns the flat `term` without the tests that then always hold.
Expr stop_at_bounds(const Stage& stage, const Expr& term, const Tile& tile, Region& region,
                    LoopBuilder& builder);

/// Calls `emit` with each arm of a chain of selects on indices, such as a concatenation's, inside a
/// branch of its own. Any other flat `value` goes to `emit` as it is.
void branch_on_cases(const Expr& value, const Tile& tile, LoopBuilder& builder,
                     const std::function<void(const Expr&)>& emit);

}  // namespace hone
