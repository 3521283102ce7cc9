#pragma once

#include "compiler/schedule/nest.h"
#include "runtime/target/target.h"

/// Loops that are found with no search.
namespace hone::cpu {

/// A loop for each axis, in order, on one thread. With vectors, one axis is vectorised if that
/// pays, and a large product computes a few rows at once.
StageSchedule untiled_loops(const Structure& structure, const Nest& nest, const Target& target,
                            bool has_vectors);

/// Reasonable loops for a nest that runs at `location`, such as a packed copy.
StageSchedule quick_loops(const Structure& structure, const Nest& nest, const Target& target,
                          const Location& location = {});

}  // namespace hone::cpu
