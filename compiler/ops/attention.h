#pragma once

#include <cstdint>
#include <optional>

#include "compiler/ops/emitter.h"

namespace hone::ops {

struct AttentionOptions {
  std::optional<double> scale;  ///< 1 / sqrt(depth) unless given.
  double softcap = 0;           ///< Scores are squashed to this bound, unless it is 0.
  std::optional<DType> softmax_type;
  /// [heads]: the score of one more key, whose value is 0.
  std::optional<Value> sinks;

  /// Broadcasts to [batch, heads, queries, keys]. A `bool` says which keys take part, and a float
  /// is added to the scores.
  std::optional<Value> mask;
  bool pads_mask = false;  ///< Its last axis does not broadcast, and keys beyond it take no part.
  std::optional<Value> key_counts;  ///< [batch]: only the first so many keys take part.

  /// The place of the first query among the keys, unless the queries end at `key_counts`.
  Expr first_query = 0;
  std::optional<int64_t> keys_before;  ///< How far from its own place a query sees.
  std::optional<int64_t> keys_after;
};

/// Each step of the scores [batch, heads, queries, keys], and the result.
struct Attention {
  Value scaled;
  Value capped;
  Value masked;
  Value weights;  ///< Zeros for a query that sees no key.
  Value result;
};

/// Scaled dot-product attention on [batch, heads, length, depth]. Keys and values may have fewer
/// heads, each shared by consecutive query heads. It emits the kernels that a model would spell
/// out, so the passes fuse both alike.
Attention attention(Emitter& graph, const Value& q, const Value& k, const Value& v,
                    const AttentionOptions& options);

/// Rotates pairs of the first `2 * pairs` elements along the last axis of x, by the angles whose
/// cosines and sines are given as [batch, length, pairs]. A pair is two neighbours if
/// `interleaved`, and otherwise lies `pairs` apart.
Kernel rotary_embedding(const TensorType& x, const TensorType& cosines, const TensorType& sines,
                        size_t length_axis, const Expr& pairs, bool interleaved);

}  // namespace hone::ops
