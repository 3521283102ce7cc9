#include "compiler/ops/unique.h"

#include "compiler/ops/composite.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/loop.h"
#include "compiler/ops/movement.h"

namespace hone::ops {
namespace {

using Operands = std::vector<Operand>;

Value sorting_order(Emitter& graph, const Value& keys) {
  return graph.add(Sort{}, {keys}, {keys.type, {DType::i64, keys.type.shape}})[1];
}

/// A stable sort by each column, from the last to the first.
Value lexicographic_order(Emitter& graph, const Value& matrix) {
  const Shape& shape = matrix.type.shape;
  if (shape[1] == 1) return sorting_order(graph, flatten(graph, matrix));
  const Value columns = compute(
      graph, "columns", {matrix}, {shape[1], shape[0]},
      [&](const Operands& in, const Index& i) { return in[0]({i[1], shape[1] - 1 - i[0]}); });
  const Value places =
      graph.call(generate("iota", {shape[0]}, [](const Index& i) { return i[0]; }), {});
  return repeat(graph, {shape[1], {places}, {columns}}, [&](const Turn& turn) -> Results {
    const Value& order = turn.carried[0];
    return take(graph, order, sorting_order(graph, take(graph, turn.rows[0], order)));
  })[0];
}

/// 1 where a row differs from the one before it, and otherwise 0.
Value starts_of_runs(Emitter& graph, const Value& rows) {
  KernelBuilder k("starts_of_runs");
  const Operand in = k.input("x", rows.type);
  const Shape shape{in.shape()[0]};
  const Operand differs = k.reduce(
      "differs", shape, Combiner::max, {in.shape()[1]}, [&](const Index& i, const Index& r) {
        return not_equal(in({i[0], r[0]}), in({maximum(i[0] - 1, 0), r[0]}));
      });
  const auto flag = [&](const Index& i) { return cast(DType::i64, differs(i) | equal(i[0], 0)); };
  return graph.call(k.finish({k.map("y", shape, flag)}), {rows});
}

/// y[places[i]] = values[i], where `places` is a permutation.
Value put(Emitter& graph, const Value& values, const Value& places) {
  return graph.call(scatter_elements(values.type, places.type, values.type, 0, Combiner::replace),
                    {values, places, values});
}

}  // namespace

DistinctRows distinct_rows(Emitter& graph, const Value& matrix, bool sorted) {
  const Value order = lexicographic_order(graph, matrix);
  const Value flags = starts_of_runs(graph, take(graph, matrix, order));
  const Value starts = nonzero_positions(graph, flags);
  const Shape& distinct = starts.type.shape;
  const Value runs = apply(graph, "runs", {graph.call(cumulative(flags.type, 0, {}), {flags})},
                           [](const Index& x) { return x[0] - 1; });
  const auto length = [&](const Operands& in, const Index& i) {
    const Expr next = i[0] + 1;
    return select(less(next, distinct[0]), in[0]({next}), matrix.type.shape[0]) - in[0](i);
  };
  DistinctRows found{take(graph, order, starts), put(graph, runs, order),
                     compute(graph, "counts", {starts}, distinct, length)};
  if (sorted) return found;
  const Value by_first = sorting_order(graph, found.firsts);
  return {take(graph, found.firsts, by_first),
          take(graph, sorting_order(graph, by_first), found.groups),
          take(graph, found.counts, by_first)};
}

}  // namespace hone::ops
