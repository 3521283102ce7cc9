#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/backends/gpu/space/attention_tiling.h"
#include "compiler/backends/gpu/space/matrix_tiling.h"
#include "runtime/target/target.h"

namespace hone::gpu {

/// What the loops make of one fused axis.
struct AxisLoops {
  int64_t block_step = 0;   ///< 0 when it has no block loop.
  int64_t serial_step = 0;  ///< Of the loop that is not unrolled; 0 when it has none.
  int64_t span = 1;         ///< The positions that a block covers at once:
  int64_t threads = 1;      ///< this many threads,
  int64_t points = 1;       ///< with this many each,
  int64_t run = 1;          ///< in runs of this many neighbours.
};

/// A loop within a block's span. It deals pieces to threads, or is unrolled.
struct InnerLoop {
  size_t axis;
  int64_t step;
  int64_t count;
  bool is_threads;
};

/// One factor's tile in shared memory: a row for each reduced position of the span.
struct SharedTile {
  std::optional<size_t> axis;  ///< The one that a row runs along.
  int64_t width = 1;
  int64_t pitch = 1;        ///< The width, padded against bank conflicts.
  bool transposes = false;  ///< Threads fetch along the reduction, and so write columns.
  int64_t run = 1;          ///< The neighbours that a thread fetches as one vector.
};

/// A `StageSchedule` that has been checked against its nest and the device.
struct Grid {
  std::shared_ptr<const FusedNest> nest;
  std::vector<AxisLoops> axes;
  std::vector<InnerLoop> inner;  ///< The last loop over threads gets neighbouring ones.
  int64_t threads = 1;
  int64_t combining_threads = 1;     ///< Those that share one result, or one line of a scan.
  int64_t results = 1;               ///< Of each thread, at once.
  std::optional<size_t> split_axis;  ///< Blocks share the reduction, and another launch ends it.
  int64_t shared_buffers = 0;
  std::vector<SharedTile> tiles;             ///< For each factor, if there are shared buffers.
  std::optional<MatrixTiling> matrix;        ///< In place of `inner` and `tiles`.
  std::optional<AttentionTiling> attention;  ///< Likewise.
  /// The bits of a lane's number in which combining threads differ. Shuffles combine those.
  int64_t shuffled_lanes = 0;

  /// A later grid's `attention` computes it, so it has no loops and no tensor.
  bool is_scores = false;
  bool joins_next = false;    ///< It is in the same launch as the next nest.
  int64_t kept_elements = 0;  ///< Unless 0, the block's results stay in shared memory.
  int64_t shared_bytes = 0;   ///< All that this nest takes.

  Expr block_count(size_t axis) const;
  /// The product of those counts.
  Expr tile_count() const;
  /// The combining threads of one warp, where they shuffle.
  int64_t shuffling_threads() const {
    return int64_t{1} << std::popcount(static_cast<uint64_t>(shuffled_lanes));
  }
};

/// One nest by itself. It checks the loops, and none of the device's limits.
Grid plan_grid(Fuser& fuser, const Nest& nest, const StageSchedule& schedule, const Gpu& gpu);

/// A grid for each nest, with every check of the schedule. Throws `IllegalSchedule`.
std::vector<Grid> plan_grids(Fuser& fuser, const std::vector<StageSchedule>& stages,
                             const Gpu& gpu);

/// How many leading axes the nests from `first` to `last` share as rows: they have equal extents,
/// and each row reads only the same row of the others.
size_t common_row_axes(const Structure& structure, size_t first, size_t last);

/// The first `count` stored axes that are longer than 1.
std::vector<Axis> row_axes(const Nest& nest, size_t count);

}  // namespace hone::gpu
