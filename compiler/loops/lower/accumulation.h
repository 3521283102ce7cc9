#pragma once

#include <functional>
#include <string>

#include "compiler/kernel/tuple.h"
#include "compiler/loops/math/arithmetic.h"

namespace hone {

/// The bytes that the accumulators of one of a reduction's results take, each at least a word.
int64_t accumulator_bytes(const Stage& stage);

/// Of the buffers that keep a reduction's accumulators, the name of number `n`.
std::string accumulator_buffer(const std::string& first, size_t n);

/// Emits the code that combines a reduction's accumulators, be there one or several. Values are in
/// their register types, and scalars and vectors may be mixed.
class Accumulation {
 public:
  Accumulation(const Stage& stage, LoopBuilder& builder)
      : stage_(stage), builder_(builder), math_(builder) {}

  Tuple identity(int lanes = 1) const;

  Tuple new_registers(Tuple values) const;
  Tuple snapshot(Tuple registers) const;
  void assign(const Tuple& registers, const Tuple& values) const;

  /// `a` where `condition` holds, and else `b`.
  Tuple choose(const Expr& condition, Tuple a, const Tuple& b) const;

  Tuple merge(const Tuple& a, const Tuple& b) const;

  /// Merges the tuples that `at` gives from `begin` to `end`, in pairs. No merge then waits for
  /// more than a few others, and constant terms stay constants.
  Tuple merge_in_pairs(size_t begin, size_t end, const std::function<Tuple(size_t)>& at) const;

  /// Merges the lanes of vectors of one length.
  Tuple merge_lanes(Tuple vectors) const;

  /// The stage's value, from its finished accumulators.
  Expr result(const Tuple& accumulated) const;

 private:
  const Stage& stage_;
  LoopBuilder& builder_;
  Arithmetic math_;
};

}  // namespace hone
