#pragma once

#include "compiler/schedule/nest.h"
#include "runtime/target/target.h"

namespace hone::gpu {

/// Loops found with no search: a thread for each result or, where a few results each combine many
/// values, a block for each.
StageSchedule simple_loops(const Nest& nest, const Gpu& gpu);

/// A nest's axes that are longer than 1.
struct LongAxes {
  std::vector<Axis> parallel;
  std::vector<Axis> combined;  ///< The reduced ones, or the scanned one.
};

LongAxes long_axes_of(const Nest& nest);

/// How many positions the axes have together, at the given sizes.
int64_t planned_count(const std::vector<Axis>& axes, const Bindings& sizes = {});

}  // namespace hone::gpu
