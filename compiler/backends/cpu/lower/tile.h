#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/expr.h"
#include "compiler/loops/lower/tile_point.h"

namespace hone {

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
};

}  // namespace hone
