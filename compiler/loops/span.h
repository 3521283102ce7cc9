#pragma once

#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/loops/loop_builder.h"

namespace hone {

/// The part of an axis that the enclosing loops have left, in terms of their counters.
struct Span {
  Expr begin;
  Expr extent;
  /// The most that `extent` can be. It depends on symbolic sizes alone.
  Expr capacity;
  /// Every value that `extent` can take; empty when they are not known. A few known sizes let each
  /// tail have an exact register tile.
  std::vector<int64_t> sizes;
};

/// One span for each axis.
using Region = std::vector<Span>;

Span whole_span(const Expr& extent);
Region whole_region(const std::vector<Axis>& axes);

/// The span made ready for loops: its extent, which must not be negative, becomes a constant or a
/// variable, and its sizes become few, distinct and descending.
Span settle(Span span, LoopBuilder& builder);

/// The piece of `span` that starts `counter` steps into it, and is not empty.
Span piece_of(const Span& span, int64_t step, const Expr& counter, LoopBuilder& builder);

/// Pieces of `step`, except that the last takes in a rest of less than half a step.
Expr stretched_steps_in(const Expr& extent, int64_t step);
Span stretched_piece_of(const Span& span, int64_t step, const Expr& counter, LoopBuilder& builder);

/// What is left of `span` after its whole steps.
Span remainder_of(const Span& span, int64_t step, LoopBuilder& builder);

inline Expr steps_in(const Expr& extent, int64_t step) { return (extent + (step - 1)) / step; }

}  // namespace hone
