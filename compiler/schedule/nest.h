#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/simplify.h"
#include "compiler/schedule/schedule.h"

namespace hone {

/// A stage that has loops of its own, with what is inlined into it and its epilogue.
struct Nest {
  /// Its axes are in the order of `tensor`'s dimensions.
  Stage stage;
  /// What is stored: the epilogue, or else the stage itself.
  std::string tensor;
  /// Reads the finished reduction as a load of `stage.name` with no indices.
  std::optional<Expr> epilogue;

  DType dtype() const { return (epilogue ? *epilogue : stage.value)->dtype; }

  /// The stored axes, then the reduced ones. Axes are numbered by their place here.
  std::vector<Axis> axes() const;
  bool is_reduced(size_t axis) const { return axis >= stage.axes.size(); }
  bool is_scanned(size_t axis) const {
    return stage.kind == Stage::Kind::scan && stage.scan_axis == axis;
  }
  std::optional<size_t> find_axis(const std::string& name) const;

  /// The loads of other tensors.
  std::vector<Expr> loads() const;
};

/// A rewritten kernel, once a schedule's placements are applied. Its loops play no part, so many
/// schedules share one structure.
struct Structure {
  Kernel kernel;                    ///< Without the inlined stages.
  std::set<std::string> constants;  ///< The inputs and stages that are known when compiling.
  std::vector<Nest> nests;          ///< Producers first.

  std::optional<size_t> find_nest(const std::string& stage) const;
  std::optional<size_t> find_producer(const std::string& tensor) const;
};

/// Throws `IllegalSchedule`.
Structure structure_of(const Kernel& rewritten, const std::vector<StageSchedule>& stages);

/// The constant inputs, and the stages of static shape that are computed from them alone. A stage
/// that is computed from indices alone counts only if one of those reads it.
std::set<std::string> constants_of(const Kernel& kernel);

/// The reduction that `stage` could be the epilogue of: one that nothing else reads, and that
/// `stage` reads once for each of its own elements.
const Stage* reduction_before(const Kernel& kernel, const Stage& stage);

/// The ranges of the axes whose extents are known.
Ranges ranges_of(const std::vector<Axis>& axes);

/// Whether the index is within the extent wherever the axes are, whatever guards it.
bool is_always_in_bounds(const Expr& index, const Expr& extent, const std::vector<Axis>& axes);

/// `expr` with each of `old_axes` that is in `positions` replaced by an index in `new_axes`, which
/// may run past its extent under a guard. An input is still read only where `expr` read it: the
/// rest of its declared shape may lie past its end, if the call gives it an offset.
Expr at_overshooting(const Kernel& kernel, const Expr& expr, const std::vector<Axis>& old_axes,
                     Bindings positions, const std::vector<Axis>& new_axes);

/// Whether an expression is computed from axes and sizes alone.
bool is_data_free(const Expr& expr);

}  // namespace hone
