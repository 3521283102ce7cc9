#pragma once

#include <array>
#include <optional>
#include <vector>

#include "compiler/backends/gpu/space/matrix_operand.h"
#include "compiler/schedule/nest.h"
#include "compiler/schedule/rewrites/running_softmax.h"

namespace hone::gpu {

/// A running softmax, and the sum of products that it alone reads as scores. Expressions are in
/// terms of the softmax's axes and `depth`.
struct Attention {
  Nest scores;
  RunningSoftmax softmax;  ///< Its score reads the finished sum as a load with no indices.
  std::vector<Axis> depth;
  Expr query;
  Expr key;

  // The stored axes that are longer than 1.
  std::vector<Axis> batch;
  std::vector<Axis> rows;     ///< Neither keys nor values vary along these.
  std::vector<Axis> columns;  ///< Scores do not vary along these.

  /// Whether the instruction takes the operands, and the kernel lets weights be rounded for it.
  bool suits(const MatrixInstruction& row) const;
};

std::optional<Attention> attention_of(const Structure& structure, const Nest& nest);

/// A key is hidden from a query wherever `margin` is negative.
struct KeyBound {
  Expr margin;
  int64_t key_step = 0;  ///< What the next key adds to the margin. It is not 0.
  int64_t row_step = 0;
};

/// An `Attention` over fused axes, with flat buffers. A score is `logit` times `scale` within the
/// bounds, and -inf outside them.
struct FusedAttention {
  enum Operand : uint8_t { query, key, value };

  Nest scores;
  const MatrixInstruction* row = nullptr;  ///< Null if each thread multiplies by itself.

  std::vector<Axis> axes;  ///< The nest's, and then the depth of the scores' sum.
  size_t rows = 0;
  size_t columns = 0;
  size_t keys() const { return axes.size() - 2; }
  size_t depth() const { return axes.size() - 1; }

  std::array<MatrixOperand, 3> operands;
  Expr logit;
  Summary logit_summary;
  double scale = 1;
  std::vector<KeyBound> bounds;
  RunningSoftmax::ZeroRows zero_rows = RunningSoftmax::ZeroRows::none;

  /// The bound's margin at one row and key.
  Expr margin_at(const KeyBound& bound, const Expr& at_row, const Expr& at_key) const;

  /// The first key that any of these rows may see, and the end of those keys. Either may lie
  /// outside the axis.
  std::array<Expr, 2> visible_keys(const Expr& first_row, const Expr& last_row) const;
};

struct FusedNest;

/// `positions` gives the nest's own axes in terms of the fused ones. Throws `IllegalSchedule`.
FusedAttention fuse_attention(const Structure& structure, const FusedNest& nest,
                              const StageSchedule& schedule, Bindings positions,
                              const Bindings& sizes);

}  // namespace hone::gpu
