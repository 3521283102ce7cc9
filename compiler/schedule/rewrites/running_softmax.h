#pragma once

#include <optional>

#include "compiler/kernel/kernel.h"

namespace hone {

/// Makes each sum that a softmax weights one reduction, which reads each score once. Its three
/// accumulators are the greatest score so far, the total of the weights, and their sum with the
/// values. The last two are relative to the first, and shrink when it grows.
///
///     m[i] = max(s[i, r]);  e[i, j] = exp(s[i, j] - m[i]);  t[i] = sum(e[i, r])
///     y[i, d] = sum(e[i, r] / t[i] * v[r, d])
///     ->  y[i, d] = reduce((s[i, r], 1, v[r, d])) { peak, total, weighted }
std::optional<Kernel> running_softmax(const Kernel& kernel);

/// The parts of such a reduction.
struct RunningSoftmax {
  /// The rows whose weights are all 0, where a plain softmax gives NaN.
  enum class ZeroRows : uint8_t {
    none,
    hidden,     ///< Every score is -inf.
    undefined,  ///< Those too in which a score is +inf or NaN.
  };

  Expr score;  ///< Both are `f32`.
  Expr value;
  DType weight_type = DType::f32;  ///< The kernel lets a weight be rounded to this.
  ZeroRows zero_rows = ZeroRows::none;
};

/// Nothing unless `running_softmax` made the stage. Maps may have been inlined into it since.
std::optional<RunningSoftmax> as_running_softmax(const Stage& stage);

}  // namespace hone
