#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <utility>

#include "compiler/backends/cpu/lower/tile.h"
#include "compiler/backends/cpu/lower/transpose.h"
#include "compiler/loops/math/arithmetic.h"
#include "compiler/loops/vector_expr.h"

namespace hone {

/// Unrolls and vectorises: emits straight-line code for expressions, as `flatten_loads` gives them,
/// at the points of one register tile. What points have in common is computed once, and a select
/// that the point settles costs nothing. Use it within one scope of the builder.
class TileEvaluator {
 public:
  using PointValues = std::function<Expr(const TilePoint&)>;

  /// `accumulator` gives the value of the one load that has no layout.
  TileEvaluator(const Tile& tile, LoopBuilder& builder, PointValues accumulator = {});

  /// In the register type. It is a scalar when it is the same in every lane.
  Expr value(const Expr& expr, const TilePoint& point);

  /// Writes `values` at `points` to where the `read` expression `place` would find them.
  void store(const Expr& place, const std::vector<TilePoint>& points, const PointValues& values);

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
  struct Dependence {
    uint64_t axes = 0;
    bool is_index = true;  ///< Computed from axes and sizes alone.
  };
  using Key = std::pair<const Expr::Node*, int64_t>;

  // tile_evaluator.cpp
  Dependence dependence(const Expr& expr);
  Key key_of(const Expr& expr, const TilePoint& point);
  Expr evaluate(const Expr& expr, const TilePoint& point);
  Expr evaluate_sum(const Expr& expr, const TilePoint& point);
  Expr check_index(const Expr& expr, const TilePoint& point);
  Expr index_at(const Expr& index, const TilePoint& point);
  Expr vectorize(const Expr& index);
  std::optional<Address> split_lanes(const Expr& index) const;

  // tile_memory.cpp
  std::optional<Address> address_of(const Expr& index, const TilePoint& point);
  std::optional<Expr> scalar_form(const Expr& index, const TilePoint& point);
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
  void store_transposed(const Expr& place, const TilePoint& point, size_t along,
                        const PointValues& stored);
  void store_interleaved(const Expr& place, const Expr& first, const TilePoint& point,
                         const std::vector<Expr>& vectors);
  Expr shared_base(const Expr& index);

  const Tile& tile_;
  LoopBuilder& builder_;
  Arithmetic math_;
  PointValues accumulator_;
  Expr lane_ = variable("lane.");
  // The keys of `dependences_` keep alive the nodes that the other two point to.
  std::unordered_map<const Expr::Node*, std::pair<Expr, Dependence>> dependences_;
  std::map<Key, Expr> values_;
  std::map<Key, Transposition> transpositions_;
};

}  // namespace hone
