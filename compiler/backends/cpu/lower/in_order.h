#pragma once

#include "compiler/loops/layout.h"
#include "compiler/loops/span.h"

/// The loops whose steps depend on each other.
namespace hone {

/// Scans the one line of `region`, with the running value in a register.
void emit_scan_of_line(const Stage& stage, const Region& region, const Layouts& layouts,
                       LoopBuilder& builder);

/// A scatter's updates may collide, so they run in order. Those of the last axis run `lanes` at a
/// time if they go to consecutive places.
void emit_updates(const Stage& stage, int lanes, const Layouts& layouts, LoopBuilder& builder);

}  // namespace hone
