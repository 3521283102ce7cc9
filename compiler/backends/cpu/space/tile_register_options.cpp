#include "compiler/backends/cpu/space/tile_register_options.h"

#include <algorithm>
#include <set>

#include "compiler/backends/cpu/instructions/match.h"
#include "compiler/backends/cpu/space/loop_list.h"
#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

constexpr int lanes = 16;
/// With less, most of a tile register would be idle.
constexpr int64_t least_rows = 4;
constexpr int64_t least_term_bytes = 16;

bool can_be_packed(const Profile& profile, const Access& access) {
  return access.is_packable() &&
         (access.is_constant || (profile.reuses(access) && !access.is_scratch));
}

/// Gives `tile` the most terms that its instruction takes, and then that instruction.
bool add_terms(const Profile& profile, size_t packed, const Target& target, RegisterTile& tile) {
  const int64_t bytes = profile.accesses[packed].element_bytes;
  for (size_t axis = profile.extents.size(); axis-- > profile.stored_axes;) {
    for (int64_t terms = Target::line_bytes / bytes; terms * bytes >= least_term_bytes; --terms) {
      if (profile.extents[axis] % terms != 0) continue;
      tile.sizes[axis] = terms;
      tile.instruction = tile_instruction(
          profile.product.value(),
          {tile.sizes, tile.vector_axis, lanes, {packed == 0, packed == 1}}, target);
      if (tile.instruction) return true;
    }
    tile.sizes[axis] = 1;
  }
  return false;
}

/// One register's rows, and those of all: as many as fit, and as many as divide the axis evenly.
std::set<int64_t> row_counts(const Profile& profile, size_t axis) {
  constexpr int64_t most = tile_register_blocks * tile_register_rows;
  const int64_t extent = profile.extents[axis];
  if (extent < least_rows) return {};
  if (has(profile.symbolic, axis)) return {tile_register_rows, most};
  return {std::min(extent, tile_register_rows), std::min(extent, most),
          ceil_div(extent, ceil_div(extent, most))};
}

}  // namespace

std::vector<RegisterTile> tile_register_options(const Profile& profile, const Target& target) {
  const auto has_tiles = [&](const MatrixInstruction& row) {
    return row.sums == MatrixInstruction::Sums::tiles && row.pays_on(target);
  };
  if (!profile.product || std::ranges::none_of(matrix_instructions(), has_tiles)) return {};
  std::vector<RegisterTile> tiles;
  const std::vector<size_t> axes = long_axes(profile, 0, profile.stored_axes);
  for (const size_t vector_axis : axes) {
    const size_t packed = has(profile.accesses[1].axes, vector_axis) ? 1 : 0;
    if (!can_be_packed(profile, profile.accesses[packed])) continue;
    const int64_t columns =
        has(profile.symbolic, vector_axis) ? INT64_MAX : profile.extents[vector_axis];
    for (const size_t row_axis : axes) {
      if (row_axis == vector_axis) continue;
      for (const int64_t rows : row_counts(profile, row_axis)) {
        RegisterTile tile{std::vector<int64_t>(profile.extents.size(), 1), vector_axis, lanes};
        tile.sizes[row_axis] = rows;
        tile.sizes[vector_axis] = std::min(columns, tile_register_blocks * lanes);
        if (add_terms(profile, packed, target, tile)) tiles.push_back(std::move(tile));
      }
    }
  }
  return tiles;
}

size_t packed_factor(const InstructionUse& use) {
  return use.layout_of(0) == MatrixInstruction::Layout::interleaved ? 0 : 1;
}

}  // namespace hone
