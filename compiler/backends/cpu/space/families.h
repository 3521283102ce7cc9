#pragma once

#include <memory>

#include "compiler/backends/backend.h"

namespace hone::cpu {

/// A CPU has two families for a structure. In "staged", each nest runs whole before the next. In
/// "tiled", only the last nest is cut into pieces, and the others run inside those pieces.
std::unique_ptr<Subspace> make_subspace(Structure structure, const Target& target,
                                        const SpaceOptions& options);

}  // namespace hone::cpu
