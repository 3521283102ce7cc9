#pragma once

#include <vector>

#include "compiler/kernel/kernel.h"

/// Reductions with several accumulators. The stage's `value` is a tuple of terms, so that it holds
/// every load and axis, as it does in any other reduction. The stage's `tuple` says how two tuples
/// of accumulators merge into one, and what result the last one gives:
///
///     y[i] = reduce((x[i, r], 1.0) for r < n) {
///       total = 0.0 then total[0] + total[1]
///       count = 0.0 then count[0] + count[1]
///       return total[] / count[]
///     }
namespace hone {

/// A value for each accumulator.
using Tuple = std::vector<Expr>;

/// How `Accumulator::merged` names an accumulator in the two tuples that it merges.
Expr in_first(const Accumulator& accumulator);
Expr in_second(const Accumulator& accumulator);

/// How `TupleCombiner::result` names one.
Expr finished(const Accumulator& accumulator);

/// The `value` of a stage that reduces `terms` with `combiner`.
Expr tuple_value(const TupleCombiner& combiner, Tuple terms);

/// `stage`, as the reduction of `terms` with `combiner` over its inner axes.
Stage with_tuple(Stage stage, TupleCombiner combiner, Tuple terms);

/// What each accumulator of a reduction or a scan starts from, be there one or several.
Tuple identities_of(const Stage& stage);

/// The members of a tuple of terms, or else the one term that `value` is.
Tuple terms_of(const Expr& value);

Tuple combine(const TupleCombiner& combiner, const Tuple& first, const Tuple& second);
Expr result_of(const TupleCombiner& combiner, const Tuple& accumulated);

/// Every `Accumulator::merged` in one expression, so that what they share is visited once.
Expr merge_of(const TupleCombiner& combiner);

/// The reduction that gives accumulator number `wanted` of `stage`, with only those that it needs.
Stage one_accumulator_of(const Stage& stage, size_t wanted);

// The built-in ones.

struct Ranking {
  Combiner best = Combiner::max;  ///< Or `min`.
  bool last_of_ties = false;
  bool nan_wins = true;  ///< Or else it loses to every number.
};

/// Gives the `i64` place of the best of some values of type `dtype`. Places are below `count`.
TupleCombiner best_place_combiner(const Ranking& ranking, DType dtype, const Expr& count);
Tuple best_place_terms(const Expr& value, const Expr& place, const Expr& count);

/// Gives the mean square about the mean, or NaN if a value is not finite. `pivot` is any one of the
/// values, and the same for all: distances from it keep their digits however large the mean is.
TupleCombiner variance_combiner(DType dtype);
Tuple variance_terms(const Expr& value, const Expr& pivot);

}  // namespace hone
