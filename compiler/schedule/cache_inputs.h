#pragma once

#include <set>
#include <string>

#include "compiler/kernel/kernel.h"

namespace hone {

/// The inputs that have spare rows, as only a decoder's caches do: a size that no stage has is
/// added to one of their extents. All of a model's weights are read between two reads of a cache.
///
///     keys: f32[8, n + spare, 64]
std::set<std::string> cache_inputs(const Kernel& kernel);

}  // namespace hone
