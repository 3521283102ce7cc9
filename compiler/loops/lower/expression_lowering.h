#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/loops/lower/tile_point.h"
#include "compiler/loops/math/arithmetic.h"

namespace hone {

/// Emits straight-line code for expressions, as `flatten_loads` gives them, at the points of one
/// register tile. What points have in common is computed once, and a select that the point settles
/// costs nothing. Use it within one scope of the builder.
///
/// A back end derives from it to say where its points are, and how it reaches memory.
class ExpressionLowering {
 public:
  using PointValues = std::function<Expr(const TilePoint&)>;

  virtual ~ExpressionLowering() = default;

  /// In the register type. It is a scalar when it is the same in every lane.
  Expr value(const Expr& expr, const TilePoint& point);

 protected:
  using Points = std::vector<const TilePoint*>;

  struct Dependence {
    uint64_t axes = 0;     ///< A bit for each axis of the tile along which the value varies.
    bool is_index = true;  ///< Computed from axes and sizes alone.
  };

  /// It is the same for an expression at all the points that give it one value.
  using Key = std::pair<const Dependence*, int64_t>;

  /// The tile has `sizes` offsets along its `axes`. `accumulator` gives the value of the one load
  /// that has no layout.
  ExpressionLowering(LoopBuilder& builder, std::vector<std::string> axes,
                     std::vector<int64_t> sizes, PointValues accumulator);

  /// Like `value`, but takes each operation at all of `points` before the next, so that their reads
  /// can be joined.
  std::vector<Expr> values_at(const Expr& expr, const Points& points);

  /// One operation that touches no memory, on operands that are lowered already.
  Expr apply(const Expr& operation, std::span<const Expr> operands) const;

  const Dependence& dependence(const Expr& expr);
  Key key_of(const Expr& expr, const TilePoint& point);

  /// The value of an expression of axes and sizes alone.
  virtual Expr lower_index(const Expr& index, const TilePoint& point) = 0;

  /// The values of a `read`, in the register type.
  virtual std::vector<Expr> lower_read(const Expr& access, const Points& points) = 0;

  /// The lanes of a vector that lie in the tile, unless all do. The others fail no check.
  virtual std::optional<Expr> live_lanes(const TilePoint&) { return std::nullopt; }

  LoopBuilder& builder_;
  Arithmetic math_;

 private:
  std::vector<Expr> lower(const Expr& expr, const Points& points);
  std::vector<Expr> lower_operation(const Expr& expr, const Points& points);
  std::vector<Expr> lower_select(const Expr& expr, const Points& points);
  std::vector<Expr> lower_multiply_add(const Expr& product, const Expr& addend,
                                       const Points& points);
  std::vector<Expr> lower_dot(const Expr& dot, const Expr& addend, const Points& points);
  std::vector<Expr> lower_check(const Expr& expr, const Points& points);

  std::vector<std::string> axes_;
  std::vector<int64_t> sizes_;
  PointValues accumulator_;
  std::unordered_map<Expr, Dependence, ExprHash> dependences_;
  std::map<Key, Expr> values_;
};

}  // namespace hone
