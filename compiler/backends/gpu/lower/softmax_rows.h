#pragma once

#include <string>
#include <vector>

#include "compiler/backends/gpu/instructions/assembler.h"
#include "compiler/backends/gpu/lower/key_steps.h"

namespace hone::gpu {

/// Some of a thread's scores or results: a register for each of its rows at each of some keys or
/// columns, row by row.
struct Patch {
  Positions rows;
  Positions columns;
  std::vector<Expr> registers;
};

/// The running softmax of a thread's rows, whichever units multiply. The threads of a row agree on
/// its peak in each step. Each keeps its own part of the total until the end.
class SoftmaxRows {
 public:
  /// `results` are the thread's sums of weighted values, which start at zero.
  SoftmaxRows(const Grid& grid, const Gpu& gpu, Launching& launch, const KeySteps& steps,
              std::vector<Patch> results);

  /// Turns the finished products of the tile at `corner` into weights, in their registers, and
  /// shrinks the results to match. Without shuffles, a barrier must come before the next call.
  void weigh(const std::vector<Patch>& scores, const std::vector<Expr>& corner);

  /// Like `store_results`.
  void store(const std::string& parts);

 private:
  std::vector<Positions> positions_of(const Patch& patch) const;
  std::vector<Expr> snapshots(std::vector<Expr> registers);
  void apply_logit(const Patch& scores);
  void apply_mask(const Patch& scores);
  Expr combine(Combiner combiner, const Expr& a, const Expr& b);
  std::vector<Expr> combine_across_lanes(Combiner combiner, std::vector<Expr> values);
  Expr weight_of(const Expr& logit, const Expr& peak);
  Expr as_factor(const Expr& weight);

  const Grid& grid_;
  const AttentionTiling& tiling_;
  const FusedAttention& attention_;
  const Gpu& gpu_;
  Launching& launch_;
  LoopBuilder& builder_;
  Arithmetic math_;
  Assembler assembler_;
  const KeySteps& steps_;
  std::string exchange_;  ///< The shared buffer that stands in for shuffles.
  std::vector<Patch> results_;
  std::vector<Expr> peaks_;  ///< A register for each row. It is not yet scaled, and never NaN.
  std::vector<Expr> totals_;
};

}  // namespace hone::gpu
