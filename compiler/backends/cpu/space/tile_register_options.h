#pragma once

#include <vector>

#include "compiler/backends/cpu/space/core_cost.h"

namespace hone {

/// The register tiles for a product's sums in tile registers, if the target has any that suit it.
/// Each has its instruction, and so its size along the reduction too.
std::vector<RegisterTile> tile_register_options(const Profile& profile, const Target& target);

/// The number of the access that such a tile must read from a packed copy. It reads the other
/// factor in place.
size_t packed_factor(const InstructionUse& use);

}  // namespace hone
