#pragma once

#include "api/model.h"

namespace hone {

/// A value to plan for, for each of the kernel's symbolic sizes: the one in `given`, or else a
/// guess. A batch of images or sequences is 1, whose plans also serve larger ones. Any other size
/// is 64, doubled until the extents that are divided from it fill a vector.
Bindings likely_sizes(const Model& model, const ModelKernel& kernel, const Dimensions& given);

}  // namespace hone
