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

int64_t Tile::number_of(const TilePoint& point, uint64_t varying) const {
  int64_t number = 0;
  int64_t lane_code = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if ((varying >> axis & 1) == 0) continue;
    number = number * size[axis] + point.offsets[axis];
    if (point.lane_axis == axis) lane_code = static_cast<int64_t>(axis) + 1;
  }
  return number * static_cast<int64_t>(axes.size() + 1) + lane_code;
}

}  // namespace hone
