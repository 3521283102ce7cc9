#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/expr.h"

namespace hone {

/// One scalar or one vector of a register tile.
struct TilePoint {
  std::vector<int64_t> offsets;
  /// The axis that the lanes run along. It is the tile's vector axis, except while transposing.
  std::optional<size_t> lane_axis;
};

/// A block of a nest's iterations whose extents are constants, so that it can be unrolled.
struct Tile {
  std::vector<std::string> axes;
  std::vector<Expr> begin;
  std::vector<int64_t> size;
  std::optional<size_t> vector_axis;
  int lanes = 1;
  /// In the tail of a symbolic extent the tile is one vector long, and only this many lanes count.
  std::optional<Expr> live_lanes;

  /// Every point that differs along `order` alone, with the last of those axes changing fastest.
  std::vector<TilePoint> points(const std::vector<size_t>& order) const;

  /// How many of the point's lanes lie in the tile, leaving `live_lanes` aside.
  int lanes_at(const TilePoint& point) const;

  /// The point's number among those that differ along the axes in the bit set `varying`.
  int64_t number_of(const TilePoint& point, uint64_t varying) const;
};

}  // namespace hone
