#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/access.h"

namespace hone::gpu {

/// How one read or write of a flat buffer moves along the fused axes, at the sizes planned for.
struct FlatAccess {
  std::string tensor;
  int64_t element_bytes = 0;
  /// For each axis, the elements between its first two positions; `unknown_stride` if data decides.
  std::vector<int64_t> strides;
  /// For each axis, how many neighbours one aligned vector can fetch: 1, 2 or 4.
  std::vector<int64_t> vectors;
  int divisions = 0;  ///< In its index.
  int checks = 0;     ///< Of parts of its index that may be out of range.
  bool is_guarded = false;

  static constexpr int64_t unknown_stride = 1 << 20;
};

/// An expression in numbers, for the analytic model and for choosing how to load it.
struct Summary {
  AxisSet axes = 0;  ///< All that it depends on.
  std::vector<FlatAccess> reads;
  std::vector<Work> work;
};

/// `expr` is flat, and `analysis` is over the fused axes.
Summary summarize(const Expr& expr, AccessAnalysis& analysis);

/// The longest step that a read takes along the axis. If none moves, that counts as unknown.
int64_t widest_stride(const Summary& summary, size_t axis);

}  // namespace hone::gpu
