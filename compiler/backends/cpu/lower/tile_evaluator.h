#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/backends/cpu/lower/tile.h"
#include "compiler/backends/cpu/lower/transpose.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/lower/expression_lowering.h"

namespace hone {

/// Lowers expressions for a CPU, where a point of the tile is a whole vector. It makes vectors of
/// indices, and reaches memory one point at a time.
class TileEvaluator : public ExpressionLowering {
 public:
  /// `accumulator` gives the value of the one load that has no layout.
  TileEvaluator(const Tile& tile, LoopBuilder& builder, PointValues accumulator = {});

  /// Like `value`, but a 16-bit float that is moved or newly rounded comes as its bits, so that a
  /// store need not round it again. With `may_flush`, a subnormal one may become zero.
  Expr value_to_store(const Expr& expr, const TilePoint& point, bool may_flush);

  /// Writes `values` at `points` to where the `read` expression `destination` would find them. They
  /// are in the register type, or else in the storage type.
  void store(const Expr& destination, const std::vector<TilePoint>& points,
             const PointValues& values);

  /// A `read` of what `access` finds at `length` steps `along` a reduced axis: one run if it is the
  /// same in every lane, with zeros past the tile, and else a run for each lane. Gives nothing if
  /// the elements are not side by side.
  std::optional<Expr> runs(const Expr& access, const TilePoint& point, size_t along, int length);

  /// The point's lanes that lie in the tile, unless all do.
  std::optional<Expr> tail_mask(const TilePoint& point, int lanes);

 private:
  /// Lane i is at `first` + i * `stride`.
  struct Address {
    Expr first;
    int64_t stride;
  };

  // tile_evaluator.cpp
  Expr lower_index(const Expr& index, const TilePoint& point) override;
  std::vector<Expr> lower_read(const Expr& access, const Points& points) override;
  std::optional<Expr> live_lanes(const TilePoint& point) override;
  Expr index_at(const Expr& index, const TilePoint& point);
  Expr vectorize(const Expr& index);
  std::optional<Address> split_lanes(const Expr& index) const;

  // tile_memory.cpp
  std::optional<Address> address_of(const Expr& index, const TilePoint& point);
  std::optional<Expr> as_scalar(const Expr& index, const TilePoint& point);
  Guard within_tile(Guard guard, const TilePoint& point);
  Guard guard_of(const Expr& condition, const TilePoint& point);
  Expr lanes_of(const Guard& guard);
  std::optional<size_t> transposing_axis(const Expr& index, const TilePoint& point);
  TilePoint row_of(TilePoint point, size_t along, int lane) const;
  Expr load(const Expr& access, const TilePoint& point);
  std::optional<Expr> load_nearby(const Expr& access, const Expr& index, const TilePoint& point,
                                  Guard guard);
  Expr load_unevenly(const Expr& access, const TilePoint& point, const Guard& guard);
  Expr load_transposed(const Expr& access, const TilePoint& point, size_t along);
  void store_transposed(const Expr& destination, const TilePoint& point, size_t along,
                        const PointValues& stored);
  void store_interleaved(const Expr& destination, const Expr& first, const TilePoint& point,
                         const std::vector<Expr>& vectors);
  Expr common_base(const Expr& index);

  const Tile& tile_;
  Expr lane_ = variable("lane.");
  std::map<Key, Transposition> transpositions_;
};

}  // namespace hone
