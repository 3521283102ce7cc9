#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/kernel/expr.h"

namespace hone {

/// Extents are simplified `i64` expressions of symbolic sizes.
using Shape = std::vector<Expr>;

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

/// Throws `InputError` for a type past the limits on rank, bytes or the operations in an extent.
void require_within_limits(const TensorType& type);

Expr element_count(const Shape& shape);

/// The extents as numbers, unless one is symbolic.
std::optional<std::vector<int64_t>> static_shape(const Shape& shape);

/// A variable that runs from 0 to `extent` - 1. The extent depends on symbolic sizes alone.
struct Axis {
  std::string name;
  Expr extent;

  bool operator==(const Axis&) const = default;
};

/// The axes as index expressions.
std::vector<Expr> variables_for(const std::vector<Axis>& axes);

/// On `bool`, `min` is "all" and `max` is "any". `replace` keeps the last value; only scatters use
/// it. `tuple` stands for the stage's own `TupleCombiner`; only reductions use it.
enum class Combiner : uint8_t { sum, prod, min, max, replace, tuple };

/// The result of combining no values. For floats, `min` and `max` start from an infinity.
Expr identity_of(Combiner combiner, DType dtype);
Expr combine(Combiner combiner, const Expr& so_far, const Expr& next);

struct Accumulator {
  std::string name;
  Expr identity;  ///< A constant, which also gives the type.
  Expr merged;    ///< Its value once two tuples are combined, from the accumulators of both.

  bool operator==(const Accumulator&) const = default;
};

/// How a reduction with several accumulators combines its terms, which must be associative and
/// commutative up to rounding. Its expressions name nothing but accumulators; see kernel/tuple.h.
struct TupleCombiner {
  std::vector<Accumulator> accumulators;
  Expr result;  ///< From the finished accumulators.

  bool operator==(const TupleCombiner&) const = default;
};

/// Defines each element of the tensor `name`, whose shape is the extents of `axes` and whose type
/// is that of `value`. `f16` and `bf16` reductions and scans accumulate in `f32`.
struct Stage {
  enum class Kind : uint8_t {
    map,      ///< name[axes] = value
    reduce,   ///< name[axes] = value combined over `inner_axes`, in any order
    scan,     ///< name[axes] = value combined along axes[scan_axis], up to and including this place
    scatter,  ///< name[axes] = value; then, for `inner_axes` in row-major order,
              ///< name[positions] = combine(name[positions], update)
  };

  std::string name;
  std::vector<Axis> axes;
  Expr value;
  Kind kind = Kind::map;
  Combiner combiner = Combiner::sum;
  std::vector<Axis> inner_axes;
  size_t scan_axis = 0;
  std::vector<Expr> positions;  ///< With `update`, in terms of `inner_axes`.
  Expr update;
  TupleCombiner tuple;  ///< For `Combiner::tuple`. `value` then has a term for each accumulator.

  bool operator==(const Stage&) const = default;

  TensorType type() const;

  /// `value`, and a scatter's `positions` and `update`.
  std::vector<Expr> expressions() const;

  /// This stage with `change` applied to each of its `expressions()`.
  Stage with_expressions(const std::function<Expr(const Expr&)>& change) const;
};

struct Input {
  std::string name;
  TensorType type;
  bool is_constant = false;  ///< Known when compiling, so a schedule may repack it for free.

  bool operator==(const Input&) const = default;
};

/// A constant that tuning chooses. The first value is the default.
struct Tunable {
  std::string name;
  std::vector<int64_t> values;

  bool operator==(const Tunable&) const = default;
};

/// One statement of a procedure. A scalar is a variable, of any type, and may be a vector.
struct Step {
  enum class Kind : uint8_t {
    let,       ///< Names `operands[0]`.
    var,       ///< Likewise, but it can be assigned.
    array,     ///< A local tensor, whose extents are the operands.
    assign,    ///< (place, value). The place is a variable, a `load`, a `read` or a `gather`.
    loop,      ///< (begin, end, factor). `name` counts, and the factor is its mark's, or 0.
    branch,    ///< (condition). With lanes, it holds if any of them does.
    barrier,   ///< Waits for the other iterations of the `thread` loop.
    fail,      ///< (condition). Fails the call as an index out of range does.
    prefetch,  ///< (byte, level of cache), of the tensor `name`.
  };
  /// All but `unroll` promise that no iteration touches what another one writes.
  enum class Mark : uint8_t { none, unroll, vector, parallel, block, thread };

  Kind kind = Kind::let;
  std::string name;
  std::vector<Expr> operands;
  std::vector<Step> body;
  std::vector<Step> otherwise;
  Mark mark = Mark::none;
  DType dtype = DType::f32;  ///< Of an array.
  bool is_cleared = true;    ///< An array starts as zeros.

  bool operator==(const Step&) const = default;
};

/// Loops that someone wrote. They run after the kernel's stages, and may change its outputs. Their
/// indices need not be in bounds: lowering proves or checks each. procedure.h works on them.
struct Procedure {
  std::vector<Tunable> tunables;
  std::set<std::string> uncleared;  ///< Outputs whose stages, which are zeros, need not run.
  std::vector<Step> steps;

  bool operator==(const Procedure&) const = default;
};

/// What to compute, with no loop order. A stage loads inputs and earlier stages, and every load
/// that is evaluated is in bounds. Names are identifiers; tensors' names are distinct, and a
/// stage's axes are named apart from each other and from the symbolic sizes.
struct Kernel {
  std::string name;
  std::vector<Input> inputs;
  std::vector<Stage> stages;
  std::vector<std::string> outputs;  ///< Distinct stages.
  /// Passes over the graph never see a kernel that has one.
  std::optional<Procedure> procedure;

  bool operator==(const Kernel&) const = default;

  const Input* find_input(const std::string& tensor) const;
  const Stage* find_stage(const std::string& tensor) const;
  bool is_output(const std::string& tensor) const;
  TensorType type_of(const std::string& tensor) const;
};

/// The kernel's symbolic sizes in order of first appearance, which is how calls pass them.
std::vector<std::string> sizes_of(const Kernel& kernel);

/// Replaces symbolic sizes with numbers or other expressions, and simplifies the extents.
Kernel bind_sizes(const Kernel& kernel, const Bindings& sizes);

/// Replaces each load of the map stage `name` with its value, and drops the stage unless it is an
/// output.
Kernel inline_stage(const Kernel& kernel, const std::string& name);

/// A float as it would be read back from memory: rounded to its type, and fused with no sum.
Expr as_stored(const Expr& value);

/// Simplifies every expression, using the ranges of the axes.
Kernel simplify(const Kernel& kernel);

/// Drops the stages that no output needs. Inputs stay.
Kernel remove_unused_stages(const Kernel& kernel);

}  // namespace hone
