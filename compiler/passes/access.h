#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"

/// The access patterns that passes decide by. Kernels are taken to be simplified, so an axis of
/// extent 1 may appear as the index 0.
namespace hone {

/// The distinct loads of all the stage's expressions.
std::vector<Expr> loads_of(const Stage& stage);

/// The places in `axes` of those that `expr` mentions, in order.
std::vector<size_t> axes_used(const Expr& expr, const std::vector<Axis>& axes);

/// A stage, still without a name, that computes `part` over the axes of `stage` that it uses.
/// Nothing if that would depend on a symbolic size.
std::optional<Stage> stage_for_part(const Expr& part, const Stage& stage);

/// The constant inputs, and the stages of fixed size that are computed from them alone.
std::set<std::string> constant_tensors(const Kernel& kernel);

/// The stages that are not maps, leaving out constant ones.
std::vector<const Stage*> combining_stages(const Kernel& kernel);

/// The stage's axes, then its inner axes.
std::vector<Axis> all_axes(const Stage& stage);

struct StageLoad {
  const Stage* stage;
  Expr load;
};

std::vector<StageLoad> accesses_to(const Kernel& kernel, const std::string& tensor);

/// The access, if there is exactly one.
std::optional<StageLoad> sole_access(const Kernel& kernel, const std::string& tensor);

/// Whether an index is loaded or checked.
bool is_indirect(const Expr& load);

/// Whether every index is a sum of axes times numbers, plus an offset.
bool is_affine(const StageLoad& access);

/// Whether the stage reads no element twice.
bool reads_once(const StageLoad& access);

/// Whether the indices are the stage's own axes, in any order, covering all of `shape`.
bool is_permutation(const StageLoad& access, const Shape& shape);

/// Whether the indices are the stage's own axes in order, covering all of `shape`.
bool is_identity(const StageLoad& access, const Shape& shape);

/// How many leading indices are the stage's leading axes, with the extents of `shape`.
size_t common_rows(const StageLoad& access, const Shape& shape);

/// Whether an index adds an inner axis to an outer one, as in `x[2 * i + r]`.
bool is_window(const StageLoad& access);

/// A map that only moves elements, with affine indices, or that is one constant throughout.
bool is_view(const Stage& stage);

/// A map that chooses by position, as padding and concatenation do.
bool is_guarded(const Stage& stage);

/// If the stage is a contraction, its two operands: loads that both run along inner axes, and
/// differ in the outer axes that they use.
std::optional<std::pair<Expr, Expr>> contraction_operands(const Stage& stage);

/// A reduction that is neither a contraction nor over windows, such as those of a softmax.
bool is_plain_reduction(const Stage& stage);

struct Contraction {
  StageLoad first;
  StageLoad second;
  bool has_weights;

  bool has_window() const { return is_window(first) || is_window(second); }
};

/// The contraction of a kernel whose other stages are all maps.
std::optional<Contraction> sole_contraction(const Kernel& kernel);

/// Whether the kernel has such a contraction, with neither weights nor a window.
bool is_product_of_activations(const Kernel& kernel);

/// Whether the stage is a sum of products of two factors.
bool sums_products(const Stage& stage);

/// `expr` less its outermost conversion, if it has one.
inline Expr unconverted(const Expr& expr) { return expr->op == Op::cast ? expr[0] : expr; }

}  // namespace hone
