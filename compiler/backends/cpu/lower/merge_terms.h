#pragma once

#include <functional>
#include <vector>

#include "compiler/backends/cpu/lower/tile.h"
#include "compiler/kernel/tuple.h"
#include "compiler/loops/loop_builder.h"
#include "compiler/schedule/nest.h"

namespace hone {

/// Emits the `terms` of a reduction of tuples over one register tile, and merges those of each
/// result with each other. `use` gets each result's first point and tuple, with the stored axes
/// running in `stored_order`.
void merge_terms(const Nest& nest, const Tuple& terms, const Tile& tile,
                 const std::vector<size_t>& stored_order, LoopBuilder& builder,
                 const std::function<void(const TilePoint&, const Tuple&)>& use);

}  // namespace hone
