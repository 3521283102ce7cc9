#pragma once

#include <optional>
#include <vector>

#include "compiler/backends/cpu/lower/prefetch.h"
#include "compiler/backends/cpu/space/plan.h"
#include "compiler/loops/layout.h"

namespace hone {

/// A reduction whose loops are cut into blocks keeps its results in scratch between them.
struct PartialResults {
  std::vector<Expr> destinations;  ///< Of each accumulator, as a `read`.
  Expr is_first;
  Expr is_last;
};

/// A nest's expressions, as `flatten_loads` gives them.
struct FlatNest {
  Expr value;
  std::optional<Expr> epilogue;
  Expr destination;           ///< Of the result, as a `read`.
  std::vector<Expr> fetched;  ///< What a map prefetches at each of its points, as `read`s.
  bool may_flush = false;     ///< A subnormal result that is stored as `bf16` may become zero.
};

/// Emits all that lies inside a nest's `register_depth`: a variant of the register tile for each
/// tail, each with its accumulators, innermost reduction loops, epilogue and stores.
void emit_register_tile(const Nest& nest, const NestPlan& plan, const FlatNest& flat,
                        const Region& region, const std::optional<PartialResults>& partial,
                        const std::vector<Lookahead>& lookaheads, LoopBuilder& builder);

}  // namespace hone
