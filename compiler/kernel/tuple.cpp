#include "compiler/kernel/tuple.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/base/error.h"

namespace hone {
namespace {

size_t number_of(const TupleCombiner& combiner, const Expr& access) {
  const std::vector<Accumulator>& all = combiner.accumulators;
  return std::ranges::find(all, access->name, &Accumulator::name) - all.begin();
}

/// For each accumulator, whether number `wanted` depends on it.
std::vector<bool> sources_of(const TupleCombiner& combiner, size_t wanted) {
  std::vector<bool> is_source(combiner.accumulators.size());
  for (std::vector<size_t> pending{wanted}; !pending.empty();) {
    const size_t next = pending.back();
    pending.pop_back();
    if (is_source[next]) continue;
    is_source[next] = true;
    for (const Expr& access : loads_of(combiner.accumulators[next].merged))
      pending.push_back(number_of(combiner, access));
  }
  return is_source;
}

/// Twice as many 32-bit positions fit a vector. With no positions at all, the identity is the
/// result.
DType position_type(const Expr& count) {
  const int64_t known = count.as_integer().value_or(0);
  return known > 0 && known <= INT32_MAX ? DType::i32 : DType::i64;
}

DType working_type(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

}  // namespace

Expr in_first(const Accumulator& accumulator) {
  return load(accumulator.name, accumulator.identity->dtype, {0});
}

Expr in_second(const Accumulator& accumulator) {
  return load(accumulator.name, accumulator.identity->dtype, {1});
}

Expr finished(const Accumulator& accumulator) {
  return load(accumulator.name, accumulator.identity->dtype, {});
}

Expr tuple_value(const TupleCombiner& combiner, Tuple terms) {
  return Expr({.op = Op::tuple, .dtype = combiner.result->dtype, .args = std::move(terms)});
}

Stage with_tuple(Stage stage, TupleCombiner combiner, Tuple terms) {
  stage.kind = Stage::Kind::reduce;
  stage.combiner = Combiner::tuple;
  stage.value = tuple_value(combiner, std::move(terms));
  stage.tuple = std::move(combiner);
  return stage;
}

Tuple identities_of(const Stage& stage) {
  if (stage.combiner != Combiner::tuple) return {identity_of(stage.combiner, stage.value->dtype)};
  Tuple identities;
  for (const Accumulator& each : stage.tuple.accumulators) identities.push_back(each.identity);
  return identities;
}

Tuple terms_of(const Expr& value) { return value->op == Op::tuple ? value->args : Tuple{value}; }

Tuple combine(const TupleCombiner& combiner, const Tuple& first, const Tuple& second) {
  const auto bind = [&](const Expr& node) {
    return node->op == Op::load ? (node[0] == 0 ? first : second)[number_of(combiner, node)] : node;
  };
  return rewrite(merge_of(combiner), bind)->args;
}

Expr result_of(const TupleCombiner& combiner, const Tuple& accumulated) {
  return rewrite(combiner.result, [&](const Expr& node) {
    return node->op == Op::load ? accumulated[number_of(combiner, node)] : node;
  });
}

Expr merge_of(const TupleCombiner& combiner) {
  Tuple merged;
  for (const Accumulator& each : combiner.accumulators) merged.push_back(each.merged);
  return tuple_value(combiner, std::move(merged));
}

Stage one_accumulator_of(const Stage& stage, size_t wanted) {
  const std::vector<bool> is_source = sources_of(stage.tuple, wanted);
  TupleCombiner fewer{.result = finished(stage.tuple.accumulators[wanted])};
  Tuple terms;
  for (size_t n = 0; n < is_source.size(); ++n) {
    if (!is_source[n]) continue;
    fewer.accumulators.push_back(stage.tuple.accumulators[n]);
    terms.push_back(stage.value[n]);
  }
  return with_tuple(stage, std::move(fewer), std::move(terms));
}

TupleCombiner best_place_combiner(const Ranking& ranking, DType dtype, const Expr& count) {
  const auto beats = [&](const Expr& a, const Expr& b) {
    const Expr better_or_nan =
        ~(ranking.best == Combiner::max ? less_equal(a, b) : less_equal(b, a));
    const Expr& number = ranking.nan_wins ? b : a;
    return is_float(dtype) ? better_or_nan & equal(number, number) : better_or_nan;
  };
  Accumulator best{"best", is_float(dtype) && !ranking.nan_wins
                               ? float_constant(dtype, std::numeric_limits<double>::quiet_NaN())
                               : identity_of(ranking.best, dtype)};
  Accumulator position{"position",
                       (ranking.last_of_ties ? min_value : max_value)(position_type(count))};
  const Expr first_wins = beats(in_first(best), in_second(best));
  const Expr second_wins = beats(in_second(best), in_first(best));
  const Expr if_tied =
      (ranking.last_of_ties ? maximum : minimum)(in_first(position), in_second(position));
  best.merged = select(second_wins, in_second(best), in_first(best));
  position.merged =
      select(second_wins, in_second(position), select(first_wins, in_first(position), if_tied));
  return {{best, position}, cast(DType::i64, finished(position))};
}

Tuple best_place_terms(const Expr& value, const Expr& position, const Expr& count) {
  return {value, cast(position_type(count), position)};
}

// This is the pairwise update of Chan, Golub and LeVeque. Its division is of counts alone, which
// are constants among the terms of a register tile, so a whole tile takes just one.
TupleCombiner variance_combiner(DType dtype) {
  if (!is_float(dtype)) throw InputError("variance takes floats, not {}", to_string(dtype));
  const Expr zero = float_constant(working_type(dtype), 0);
  Accumulator count{"count", zero};
  Accumulator mean{"mean", zero};
  Accumulator squares{"squares", zero};
  count.merged = in_first(count) + in_second(count);
  const Expr share = in_second(count) / maximum(count.merged, float_constant(zero->dtype, 1));
  const Expr gap = in_second(mean) - in_first(mean);
  mean.merged = in_first(mean) + gap * share;
  squares.merged = in_first(squares) + in_second(squares) + gap * (in_first(count) * share) * gap;
  const Expr nan_unless_finite = finished(mean) - finished(mean);
  return {{count, mean, squares},
          cast(dtype, finished(squares) / finished(count) + nan_unless_finite)};
}

Tuple variance_terms(const Expr& value, const Expr& pivot) {
  const DType dtype = working_type(value->dtype);
  return {integer_constant(dtype, 1), cast(dtype, value) - cast(dtype, pivot),
          integer_constant(dtype, 0)};
}

}  // namespace hone
