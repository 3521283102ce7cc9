#pragma once

#include <optional>
#include <string>

#include "compiler/backends/cpu/lower/tile.h"
#include "compiler/backends/cpu/space/plan.h"
#include "compiler/loops/layout.h"

namespace hone {

/// A cursor that walks the next block of a packed operand, at the pace that gets it to the end just
/// as the loops finish reusing the present block. Memory then stays busy all the time, rather than
/// only in the first pass over each block.
struct Lookahead {
  std::string buffer;
  Expr cursor;                   ///< A register that holds a byte offset.
  std::vector<bool> moves_with;  ///< For each axis, whether the operand depends on it.
  double bytes_per_element;      ///< How far the cursor goes for each element that a tile reads.
  bool streams;  ///< Nothing is reused, so there is no next block, and the cursor keeps to the
                 ///< reads.
  /// For each axis, the bytes by which a step along it moves to another panel. With these, the
  /// cursor serves each of a tile's panels; without, the block is taken as one stretch.
  std::vector<int64_t> panel_strides;
  std::optional<Expr> end;  ///< Where the cursor stops, if there may be more passes than planned.
  /// In place of a cursor: a `read` that lies a fixed way ahead of each of the tile's own.
  std::optional<Expr> ahead;
};

/// Starts a cursor for the packed operand `access`, if the loops that reuse it begin at `depth`.
/// Each point reads `bytes` of that tensor.
std::optional<Lookahead> start_lookahead(const Nest& nest, const NestPlan& plan, const Pack& pack,
                                         const Expr& access, int64_t bytes, const Layout& layout,
                                         size_t depth, const Region& region, LoopBuilder& builder);

/// For an operand that comes from memory in long stretches, as a decoder's cache does. `access` is
/// a `read`. Nothing unless the nest's vectors lie along those stretches.
std::optional<Lookahead> stream_of(const Nest& nest, const NestPlan& plan, const Expr& access);

/// Prefetches one tile's share.
void advance(const Lookahead& lookahead, const Tile& tile, LoopBuilder& builder);

/// Prefetches the share of trip `counter`, out of `trips` of the innermost reduction loop, in what
/// a register tile touches of `access`, a `read`. Asking for all of its rows at once would fill the
/// core's queue of misses and stall it.
void fetch(const Expr& access, const NestPlan& plan, const Tile& tile, const Expr& counter,
           const Expr& trips, LoopBuilder& builder);

/// Prefetches `access`, a `read`, at one point of a map's tile, unless an earlier vector has its
/// line.
void fetch_at(const Expr& access, const Tile& tile, const TilePoint& point, LoopBuilder& builder);

}  // namespace hone
