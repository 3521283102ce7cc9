#pragma once

#include <memory>
#include <vector>

#include "compiler/backends/backend.h"

namespace hone::gpu {

/// As `placement_options`, but a stage that only pads a tensor for reductions is always inlined.
std::vector<std::vector<StageSchedule>> placements_of(const Kernel& kernel, const Bindings& sizes);

/// A GPU has up to four families for a structure. Matrix products pass through shared memory
/// ("shared") or not ("direct"), and nests that work row by row are one launch ("rows") or several.
std::unique_ptr<Subspace> make_subspace(Structure structure, const Target& target,
                                        const SpaceOptions& options);

}  // namespace hone::gpu
