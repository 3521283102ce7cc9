#include "compiler/backends/cpu/lower/tile.h"

#include <algorithm>

namespace hone {

std::vector<TilePoint> Tile::points(const std::vector<size_t>& order) const {
  std::vector<TilePoint> all{{std::vector<int64_t>(axes.size(), 0), vector_axis}};
  for (const size_t axis : order) {
    std::vector<TilePoint> longer;
    for (TilePoint& point : all) {
      for (int64_t offset = 0; offset < size[axis]; offset += vector_axis == axis ? lanes : 1) {
        point.offsets[axis] = offset;
        longer.push_back(point);
      }
    }
    all = std::move(longer);
  }
  return all;
}

int Tile::lanes_at(const TilePoint& point) const {
  if (!point.lane_axis) return 1;
  return static_cast<int>(
      std::min<int64_t>(lanes, size[*point.lane_axis] - point.offsets[*point.lane_axis]));
}

}  // namespace hone
