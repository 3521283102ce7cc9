#pragma once

#include <optional>
#include <vector>

#include "compiler/backends/gpu/instructions/table.h"
#include "compiler/backends/gpu/space/summary.h"
#include "compiler/loops/loop_ir.h"

namespace hone::gpu {

/// What one thread copies at once, and the unit that swizzling moves.
inline constexpr int64_t chunk_bytes = 16;
/// Each tile starts at a multiple of this, where the pattern of every swizzle does.
inline constexpr int64_t tile_alignment = 1024;

/// A tile in shared memory, as `ldmatrix`, `wgmma` and the copy engine all understand it. Its lines
/// are cut into panels, which lie one after another. Within a panel, the chunks of a line are
/// permuted, so that the same chunk of eight lines falls into different banks.
struct SwizzledTile {
  int64_t lines = 0;
  int64_t line_bytes = 0;
  int64_t panel_bytes = 0;  ///< Of a line: 32, 64 or 128.

  int64_t chunks() const { return lines * line_bytes / chunk_bytes; }
  int64_t panel_stride() const { return lines * panel_bytes; }
  int64_t bytes() const {
    return (lines * line_bytes + tile_alignment - 1) / tile_alignment * tile_alignment;
  }
};

/// An operand that is read in whole aligned chunks, or padded in whole chunks.
struct ChunkRead {
  Expr read;
  Expr condition;     ///< Where it reads.
  uint32_t fill = 0;  ///< The bits of each word elsewhere.
};

/// An operand as a tensor map of its chunk axis, its line axis, and perhaps planes.
struct BulkRead {
  TensorMap map;              ///< It has no name or box yet.
  std::optional<Expr> plane;  ///< Along the map's third axis, in terms of the other fused axes.
};

/// A factor of a product, and how its tiles can reach shared memory. Axes are fused ones, by
/// number.
struct MatrixOperand {
  Expr value;                       ///< Flat, in the type that the instruction takes.
  size_t line_axis = 0;             ///< A tile has a line for each of its positions along this,
  size_t chunk_axis = 0;            ///< and a line runs along this.
  bool is_transposed = false;       ///< Lines run along the result's axis, and not the reduced one.
  std::optional<ChunkRead> chunks;  ///< Without it, threads gather each element by itself.
  std::optional<BulkRead> bulk;     ///< If the copy engine could bring it.
  /// Neighbouring lines hold neighbouring elements, so neighbouring threads gather those.
  bool gathers_across_lines = false;
  Summary summary;

  size_t depth_axis() const { return is_transposed ? line_axis : chunk_axis; }

  /// Whether threads can copy it by `cp.async`, and not through their registers.
  bool is_copied_asynchronously(const Gpu& gpu) const { return chunks && gpu.capability >= 80; }

  /// For `side` by `depth` positions. One warp or warpgroup reads a `piece` of the side.
  SwizzledTile tile(int64_t side, int64_t piece, int64_t depth) const;
};

/// `factor` in one of the row's operand types, if that loses nothing.
std::optional<Expr> as_operand(const Expr& factor, const MatrixInstruction& row);

/// The fastest way to stage what `as_operand` gave. It is summed along the axis `depth`, and varies
/// along the result's axis `side`. `analysis` is over `axes`.
MatrixOperand matrix_operand(const Expr& value, const MatrixInstruction& row,
                             const std::vector<Axis>& axes, size_t side, size_t depth,
                             AccessAnalysis& analysis);

}  // namespace hone::gpu
