#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/backends/gpu/lower/fragments.h"
#include "compiler/backends/gpu/space/grid.h"

namespace hone::gpu {

/// Where one tile of a grid lies.
struct TilePosition {
  std::vector<Expr> corner;  ///< Along each fused axis.
  Expr part;                 ///< Of a split reduction.
  Expr steps;                ///< Along its part of the reduction.
};

/// Tiles are numbered by part, then by batch, then in bands: within a band, down each column in
/// turn. Blocks that run together then share both operands in the L2 cache.
TilePosition locate_tile(const Grid& grid, const Expr& number, LoopBuilder& builder);

/// What a thread does to compute one tile of a matrix product, apart from fetching the operands.
class MatrixTile {
 public:
  /// `group` is the `u32` number of the thread's warp or warpgroup.
  MatrixTile(const Grid& grid, Launching& launch, Expr group);

  /// Adds the product of a stage's two tiles, which start at `stage`. `wgmma` is only started.
  /// `meanwhile` emits other work, once the tensor cores have some.
  void multiply(const Expr& stage, const std::function<void()>& meanwhile);

  /// Waits for all but the last `pending` steps of `wgmma`.
  void await(int64_t pending);

  /// Applies the epilogue and stores the results, or for a split reduction stores them in `parts`.
  void store(const TilePosition& position, const std::string& parts);

 private:
  void multiply_by_warps(const std::array<StagedTile, 2>& tiles,
                         const std::function<void()>& meanwhile);
  void multiply_by_warpgroups(const std::array<StagedTile, 2>& tiles);
  Expr first_along(size_t side) const;

  const Grid& grid_;
  const MatrixTiling& tiling_;
  Launching& launch_;
  Assembler assembler_;
  MatrixUse use_;
  int64_t fragments_;  ///< Along the depth of a stage.
  Expr group_;
  Sums sums_;
};

}  // namespace hone::gpu
