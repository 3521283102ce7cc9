#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace hone {

/// One scalar or one vector of a register tile: the iterations that straight-line code computes
/// together, on a CPU's core or in a GPU's thread.
struct TilePoint {
  std::vector<int64_t> offsets;  ///< Along each axis of the tile.
  /// The axis that the lanes run along. It is the tile's vector axis, except while transposing.
  std::optional<size_t> lane_axis;
};

}  // namespace hone
