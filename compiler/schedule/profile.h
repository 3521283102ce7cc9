#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/schedule/access.h"
#include "compiler/schedule/product.h"

namespace hone {

/// A nest in numbers: all that the space and the cost model look at.
struct Profile {
  /// What it takes to merge two tuples of accumulators.
  struct Merge {
    int64_t accumulators = 1;
    double instructions = 0;
    int depth = 0;  ///< Of its longest chain of operations.
  };

  std::vector<std::string> names;
  std::vector<int64_t> extents;  ///< At the sizes planned for; at least 1.
  AxisSet symbolic = 0;
  AxisSet ragged = 0;  ///< Data ends a reduction on them, or differently along them.
  size_t stored_axes = 0;
  std::optional<size_t> scanned_axis;
  /// How many cases the selects on each axis tell apart. A tile that is a multiple of that many
  /// settles them when compiling.
  std::vector<int64_t> case_counts;
  int64_t widest_bytes = 1;
  std::optional<Product> product;  ///< Its factors are the first two accesses.
  std::optional<Merge> merge;      ///< For a reduction with its own combiner.
  std::vector<Access> accesses;    ///< The result is last.
  int byte_dots = 0;               ///< The `dot4`s in its value.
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

Profile profile_of(const Structure& structure, const Nest& nest, const Bindings& sizes = {});

}  // namespace hone
