#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/schedule/nest.h"

namespace hone {

/// The terms of a softmax's reductions that a select on indices makes all alike, as a causal mask
/// or a window does. Any one such term then gives the same result as all of them.
///
///     s[i, j] = select(j <= i, x[i, j], -inf)       ends:    i + 1
///     peak[i] = max(s[i, r] for r < n)              factors: v[key, d]
///     y[i, d] = sum(exp(s[i, r] - peak[i]) * v[r, d] for r < n)
struct HiddenKeys {
  Axis keys;
  /// The stages that reduce along `keys` alone, for one element of the host.
  std::set<std::string> reductions;
  /// A key is hidden if it lies before one of `firsts`, or from one of `ends` on. They are written
  /// in the host's stored axes.
  std::vector<Expr> firsts;
  std::vector<Expr> ends;
  /// All that holds only where the squares of each of these add up to less than `most_squares`,
  /// since 0 times an infinity is NaN. They read only inputs, along the host's stored axes, `keys`
  /// and `depths`.
  std::vector<Expr> factors;
  std::vector<Axis> depths;

  /// No sum of products of two such factors overflows, nor do many such sums when they are added.
  static constexpr double most_squares = 1e30;
};

/// For all that `host` computes and reads. Nothing if no key is shown to be hidden.
std::optional<HiddenKeys> hidden_keys(const Structure& structure, const Nest& host);

}  // namespace hone
