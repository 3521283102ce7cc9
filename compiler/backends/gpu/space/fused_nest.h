#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/backends/gpu/space/fused_attention.h"
#include "compiler/backends/gpu/space/matrix_operand.h"
#include "compiler/schedule/nest.h"

namespace hone::gpu {

/// A sum of products as a matrix instruction takes it. Each pair is for the result's rows, and then
/// for its columns.
struct MatrixProduct {
  const MatrixInstruction* row;
  std::array<size_t, 2> sides;  ///< Among the fused axes.
  std::array<MatrixOperand, 2> operands;
};

/// A nest over the axes that its loops name, with flat buffers in place of tensors. Walking several
/// axes as one is what makes a convolution a matrix product:
///
///     y[h, w, k] = sum(x[h + r, w + s, c] * f[k, r, s, c])    with loops on h*w, k and r*s*c
struct FusedNest {
  Nest source;                ///< It reads the packed copies.
  std::vector<Stage> packed;  ///< Those copies.

  /// First those whose results are independent, then the reduced ones or the scanned one.
  std::vector<Axis> axes;
  size_t parallel_axes = 0;
  std::vector<int64_t> extents;  ///< At the sizes planned for; at least 1.

  /// As `flatten_loads` gives them. A read is also guarded against the failure of its own checks.
  Expr value;
  std::optional<Expr> epilogue;
  Expr result;  ///< The read that would find what is stored.

  std::vector<Summary> terms;  ///< The two factors of a sum of products, or else `value`.
  Summary epilogue_summary;
  FlatAccess result_access;
  std::optional<MatrixProduct> matrix;  ///< If its schedule names an instruction.
  /// In place of that, for a running softmax whose schedule has `using` or `shared`.
  std::optional<FusedAttention> attention;

  bool is_sum_of_products() const { return terms.size() == 2; }
  bool is_scan() const { return source.stage.kind == Stage::Kind::scan; }
};

/// The names that a loop's axis joins: "h*w" gives h and w.
std::vector<std::string> members_of(const std::string& axis);
std::string joined(const std::vector<Axis>& axes);

/// Each of `members` in terms of a position along all of them.
Bindings split_position(const std::vector<Axis>& members, Expr position);

/// `flatten_loads` for dense tensors, with each read guarded against the failure of its checks. A
/// load of `accumulator` stays.
Expr flatten(const Kernel& kernel, const Expr& expr, const std::vector<Axis>& axes,
             const std::string& accumulator = {});

/// Substitutes and simplifies the arithmetic on axes, and leaves that on data as it is.
Expr substitute_axes(const Expr& expr, const Bindings& axes, const Ranges& ranges);

/// Whether the nest's value is a product that is summed.
bool is_sum_of_products(const Stage& stage);

/// The constants that `pack` can copy for a nest: those that it reads in one way, without guards.
std::vector<std::string> packable_tensors(const Structure& structure, const Nest& nest);

/// Fuses the nests of one structure, and remembers the results, since many schedules share them.
class Fuser {
 public:
  explicit Fuser(Structure structure, Bindings sizes = {})
      : structure_(std::move(structure)), sizes_(std::move(sizes)) {}

  const Structure& structure() const { return structure_; }
  const Bindings& sizes() const { return sizes_; }

  /// The steps of the schedule's loops do not count, nor how many buffers it has. Throws
  /// `IllegalSchedule`.
  std::shared_ptr<const FusedNest> fuse(const Nest& nest, const StageSchedule& schedule);

 private:
  Structure structure_;
  Bindings sizes_;
  std::map<std::string, std::shared_ptr<const FusedNest>> known_;
};

}  // namespace hone::gpu
