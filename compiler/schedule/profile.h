#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/schedule/nest.h"
#include "compiler/schedule/product.h"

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

/// Vector instructions that run once for each distinct point along `axes`.
struct Work {
  AxisSet axes;
  double instructions;
};

/// A nest in numbers: all that the space and the cost model look at.
struct Profile {
  std::vector<std::string> names;
  std::vector<int64_t> extents;  ///< At the sizes planned for; at least 1.
  AxisSet symbolic = 0;
  AxisSet ragged = 0;  ///< Data ends a reduction on them, or differently along them.
  size_t stored_axes = 0;
  std::optional<size_t> scanned_axis;
  /// A register tile that is a multiple of this settles the selects on the axis when compiling.
  std::vector<int64_t> granules;
  int64_t widest_bytes = 1;
  std::optional<Product> product;  ///< Its factors are the first two accesses.
  std::vector<Access> accesses;    ///< The result is last.
  std::vector<Work> body;
  std::vector<Work> epilogue;

  bool reduces() const { return stored_axes < extents.size(); }
  bool is_reduced(size_t axis) const { return axis >= stored_axes; }
  /// Whether the axis is known to have one element, and so needs no loop.
  bool is_unit(size_t axis) const { return extents[axis] == 1 && !has(symbolic, axis); }
  double points() const;
  double reduced_points() const;
  /// Whether the same element is read again and again along some stored axis.
  bool reuses(const Access& access) const;
};

/// `extent` at the given sizes. A size that is not given is taken to be moderate.
int64_t planned_extent(const Expr& extent, const Bindings& sizes);

Profile profile_of(const Structure& structure, const Nest& nest, const Bindings& sizes = {});

}  // namespace hone
