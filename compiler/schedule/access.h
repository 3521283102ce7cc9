#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/schedule/nest.h"

namespace hone {

/// Axes of one nest, a bit for each.
using AxisSet = uint64_t;
constexpr AxisSet only(size_t axis) { return AxisSet{1} << axis; }
constexpr bool has(AxisSet set, size_t axis) { return (set & only(axis)) != 0; }

/// How a nest walks one tensor. Loads that differ by constant offsets count as one access.
struct Access {
  enum class Role : uint8_t { operand, epilogue, result };

  /// One axis's part in an index: it moves the index by `scale` for each of its own steps.
  struct Term {
    size_t axis;
    double scale;
    int64_t extent;  ///< Of the axis.

    bool operator==(const Term&) const = default;
  };

  struct Dimension {
    std::vector<Term> terms;
    bool is_regular = true;  ///< If not, the index may be anywhere.
    int64_t extent = 1;
    int64_t lowest_offset = 0;
    int64_t highest_offset = 0;
  };

  /// An axis that moves the last index in small but unequal steps, as `i / 2`, `i % 32` and
  /// `max(i - 1, 0)` do.
  struct Walk {
    size_t axis;
    /// In a register tile that is a multiple of this, the steps are constants. 0 if none is.
    int64_t period = 1;
    /// How far it goes by steps of one, as a rule. 0 if it never does.
    int64_t run = 0;
  };

  std::string tensor;
  Role role = Role::operand;
  int64_t element_bytes = 0;
  bool is_constant = false;
  bool is_scratch = false;
  bool is_guarded = false;  ///< It could be out of bounds, were it not for a select.
  int copies = 1;
  AxisSet axes = 0;
  std::vector<Dimension> dimensions;
  /// Elements between neighbours along each axis; none where that is not constant.
  std::vector<std::optional<int64_t>> strides;
  std::vector<Walk> walks;

  /// Whether a packed copy would be no larger than what is read.
  bool is_packable() const;
};

/// Instructions that run once for each distinct point along `axes`.
struct Work {
  AxisSet axes;
  double instructions;
};

/// Adds to the entry for `axes`, or makes one.
void add_work(std::vector<Work>& work, AxisSet axes, double instructions);

/// `extent` at the given sizes. A size that is not given is taken to be moderate.
int64_t planned_extent(const Expr& extent, const Bindings& sizes);

/// Says how expressions move along a list of axes. Every back end's analytic model starts from it:
/// a CPU's asks about a nest's own axes, and a GPU's about the fused ones and flat indices.
class AccessAnalysis {
 public:
  /// `extents` are those to plan for. A load of `accumulator` depends on every axis.
  AccessAnalysis(std::vector<Axis> axes, std::vector<int64_t> extents, Bindings sizes,
                 std::string accumulator = {});

  /// The axes that `expr` depends on.
  AxisSet axes_of(const Expr& expr);

  /// How `load` walks a dense tensor of this shape. Its role and its tensor's kind are not set.
  Access access_of(const Expr& load, const Shape& shape);

  /// For each axis, how far `index` moves between its first two positions; nothing if data decides.
  /// Where the index moves evenly, that is its stride.
  std::vector<std::optional<int64_t>> first_steps(const Expr& index);

  /// Whether each aligned run of `lanes` positions along the axis finds one aligned run of elements
  /// at `index`, all under the same `guard`.
  bool is_aligned_run(const Expr& index, const Expr& guard, size_t axis, int64_t lanes) const;

 private:
  std::optional<size_t> find_axis(const std::string& name) const;
  std::optional<Access::Term> axis_times_sizes(const std::vector<Expr>& atoms);
  AxisSet add_terms(const Expr& index, double scale, Access::Dimension& dimension);
  std::optional<Access::Walk> walk_of(const Expr& index, size_t axis);
  std::optional<int64_t> uneven_step(const Expr& index, size_t axis) const;

  std::vector<Axis> axes_;
  std::vector<int64_t> extents_;
  Bindings sizes_;
  std::string accumulator_;
  std::unordered_map<Expr, AxisSet, ExprHash> axes_of_;
};

}  // namespace hone
