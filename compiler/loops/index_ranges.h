#pragma once

#include "compiler/kernel/simplify.h"
#include "compiler/loops/loop_ir.h"

namespace hone {

/// The bounds of the index variables in scope, for a pass that walks a GPU's launch in order.
class IndexRanges {
 public:
  /// At the start of the launch, where the sizes and the numbers of the block and thread are known.
  IndexRanges(const LoopKernel& kernel, const Phase& launch);

  /// Learns of the variable that a `Let` or a `For` defines.
  void declare(const Statement& statement);

  /// Settles the quotients, remainders, minima and comparisons that the bounds decide. A sum keeps
  /// the order of its terms, so that it still shares them with other sums. Data is left alone.
  ///
  ///     x[min(thread % 4, 26) + thread / 32]  ->  x[thread % 4 + 0]       for 32 threads
  Expr settle(const Expr& expr) const;

  /// Likewise for each expression of `body`, whose variables it learns of.
  void settle(Body& body);

 private:
  bool is_bounded(const Expr& index) const;
  void declare_counter(const Expr& counter, const Expr& count);

  Ranges ranges_;
};

}  // namespace hone
