#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/loops/loop_builder.h"

namespace hone {

/// Transposes vectors in registers by rounds of interleaving, emitting only the shuffles that the
/// columns asked for need.
class Transposition {
 public:
  /// Each column has `width` lanes: a power of two from the number of rows up to their lanes.
  Transposition(const std::vector<Expr>& rows, int width, LoopBuilder& builder);

  /// Lane r is lane `index` of row r. Lanes past the last row hold anything.
  Expr column(int index);

 private:
  /// AVX2 interleaves only within each half of a vector; a whole zip takes it twice as long.
  bool goes_by_halves() const { return lanes_ == 8 && width_ >= 4; }
  std::optional<Expr> interleaved(int rounds, int index);

  int width_;
  int lanes_;
  LoopBuilder* builder_;
  std::map<std::pair<int, int>, Expr> vectors_;  ///< By rounds done, then by index.
};

/// Lane i is element `sources[i]` of `rows` laid end to end, or anything where that is -1. Rows
/// that are narrower than the result must be two at most.
Expr pick_lanes(const std::vector<Expr>& rows, const std::vector<int>& sources,
                LoopBuilder& builder);

}  // namespace hone
