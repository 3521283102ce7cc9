#pragma once

#include <array>

#include "compiler/backends/gpu/space/fused_nest.h"

namespace hone::gpu {

inline constexpr int64_t most_pipeline_stages = 8;
/// A thread's sums, and the lines of a bulk copy.
inline constexpr int64_t most_matrix_sums = 128;
inline constexpr int64_t longest_matrix_tile = 256;

/// How a block runs a `MatrixProduct`. Each pair is for the rows, and then for the columns.
struct MatrixTiling {
  const MatrixProduct* product = nullptr;
  std::array<int64_t, 2> block{};
  std::array<int64_t, 2> piece{};  ///< What one group takes: a warp, or for `wgmma` a warpgroup.
  int64_t depth = 0;
  int64_t stages = 0;
  bool copies_in_bulk = false;
  bool is_persistent = false;
  int64_t band = 1;

  const MatrixInstruction& row() const { return *product->row; }
  SwizzledTile tile(size_t side) const {
    return product->operands[side].tile(block[side], piece[side], depth);
  }

  int64_t groups_along(size_t side) const { return block[side] / piece[side]; }
  int64_t multiplying_threads() const { return groups_along(0) * groups_along(1) * row().threads; }
  int64_t threads() const { return multiplying_threads() + (copies_in_bulk ? warp_threads : 0); }
  int64_t sums() const { return piece[0] * piece[1] / row().threads; }

  /// A stage has a tile of each operand. With bulk copies, it also has two barriers.
  int64_t stage_bytes() const { return tile(0).bytes() + tile(1).bytes(); }
  int64_t shared_bytes() const { return stages * (stage_bytes() + (copies_in_bulk ? 16 : 0)); }

  /// How many steps' products may still be running while the threads go on.
  int64_t steps_running() const {
    return row().is_wgmma() && (copies_in_bulk || stages > 2) ? 1 : 0;
  }
};

/// The step of the axis's one loop of this role; 0 if it has none, or several.
int64_t step_of(const StageSchedule& schedule, const Axis& axis, Loop::Role role);

/// Reads the tiling from a schedule that names an instruction. Throws `IllegalSchedule`.
MatrixTiling matrix_tiling_of(const FusedNest& nest, const StageSchedule& schedule, const Gpu& gpu);

}  // namespace hone::gpu
