#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"

/// A rewrite gives a kernel with the same buffers and the same results, up to rounding, or nothing
/// when its pattern is absent. Stored schedules name rewrites, and the stages and axes that they
/// make, so those names are a format.
namespace hone {

/// Applies the named rewrites in order. Throws `IllegalSchedule` if one is unknown or does not
/// match.
Kernel apply_rewrites(const Kernel& kernel, const std::vector<std::string>& names);

/// Some rewrites are accurate only on some data. For a list that has one, this is a kernel with the
/// same inputs and one `i32` result, which is 0 if the rewritten kernel must not run on them.
/// Lowering runs it first, and falls back on the kernel as it was. Throws `IllegalSchedule`.
std::optional<Kernel> guard_of(const Kernel& kernel, const std::vector<std::string>& names);

/// Joins neighbouring axes that every access keeps together, since longer axes have fewer tails.
///
///     y[h < 7, w < 7, k] = sum(x[h, w, c] * m[k, c])  ->  y[h < 49, k] = sum(x[h, c] * m[k, c])
std::optional<Kernel> merge_axes(const Kernel& kernel);

/// Turns a convolution by constant weights into Winograd's algorithm, on output tiles of `tile` by
/// `tile`: 2 or 4 for a 3x3 window, and 2 for a 5x5 one or for a 3x3 one of stride 2.
std::optional<Kernel> apply_winograd(const Kernel& kernel, int tile);

/// Passes the images and weights for which `apply_winograd` keeps each result's error in proportion
/// to the inputs that define it.
std::optional<Kernel> winograd_guard(const Kernel& kernel, int tile);

inline bool has_winograd_form(const Kernel& kernel) {
  return apply_winograd(apply_rewrites(kernel, {}), 2).has_value();
}

/// Cuts each long reduction that has few results into parts that threads can share.
std::optional<Kernel> split_reductions(const Kernel& kernel);

/// Normalises a sum that a softmax weights after the sum, which saves attention a pass.
///
///     p[i, j] = e[i, j] * s[i];  y[i, d] = sum(p[i, r] * v[r, d])
///     ->  y[i, d] = sum(e[i, r] * v[r, d]) * s[i]
std::optional<Kernel> factor_sums(const Kernel& kernel);

/// Accumulates `f32` sums in `f64`.
std::optional<Kernel> widen_sums(const Kernel& kernel);

/// `wanted`, lengthened until no tensor, axis or size of the kernel has that name.
std::string fresh_name(const Kernel& kernel, std::string wanted);

/// What a load of the stage `map` at `indices` would give.
Expr value_at(const Stage& map, const std::vector<Expr>& indices);

}  // namespace hone
