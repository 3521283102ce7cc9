#include "compiler/ops/determinant.h"

#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/loop.h"
#include "compiler/ops/shapes.h"

namespace hone::ops {
namespace {

using Operands = std::vector<Operand>;

/// Takes matrices [batch, n, n] and the product of their pivots so far. Clears the turn's column
/// below the diagonal, and leaves any values in the rows above.
std::vector<Value> eliminate(Emitter& graph, const Turn& turn) {
  const Value& matrices = turn.carried[0];
  const Shape& shape = matrices.type.shape;
  const Expr k = graph.element(turn.number) % shape[1];
  const Value sizes = compute(graph, "candidates", {matrices}, part(shape, 0, 2),
                              [&](const Operands& in, const Index& i) {
                                const Expr size = abs(in[0]({i[0], i[1], k}));
                                return select(less(i[1], k), like(size, -1), size);
                              });
  const Rows rows(sizes.type.shape, std::vector<size_t>{1});
  const Value best = graph.call(arg_reduce({}, sizes.type, rows), {sizes});

  const auto cleared = [&](const Operands& in, const Index& i) {
    const Expr chosen = in[1]({i[0]}) % shape[1];
    const Expr row = select(equal(i[1], chosen), k, i[1]);
    const Expr pivot = in[0]({i[0], chosen, k});
    const Expr factor = select(equal(pivot, like(pivot, 0)), pivot, in[0]({i[0], row, k}) / pivot);
    return in[0]({i[0], row, i[2]}) - factor * in[0]({i[0], chosen, i[2]});
  };
  const auto product = [&](const Operands& in, const Index& i) {
    const Expr chosen = in[1](i) % shape[1];
    const Expr pivot = in[0]({i[0], chosen, k});
    return in[2](i) * select(equal(chosen, k), pivot, -pivot);
  };
  return {compute(graph, "eliminate", {matrices, best}, shape, cleared),
          compute(graph, "pivots", {matrices, best, turn.carried[1]}, {shape[0]}, product)};
}

}  // namespace

Value determinant(Emitter& graph, const Value& x) {
  require_rank_at_least("the input", x.type, 2);
  require_float("the input", x.type);
  const Shape& shape = x.type.shape;
  const Shape batch = part(shape, 0, shape.size() - 2);
  const Expr& n = shape.back();
  graph.require(equal(shape[batch.size()], n), "a determinant needs square matrices");
  if (n == 0) return graph.call(full(batch, integer_constant(x.type.dtype, 1)), {});
  const DType dtype = working_type(x.type.dtype);
  const Value matrices = graph.reshape(convert(graph, x, dtype), {element_count(batch), n, n});
  const Value ones = graph.call(full({element_count(batch)}, integer_constant(dtype, 1)), {});
  const Value products = repeat(graph, {n, {matrices, ones}},
                                [&](const Turn& turn) { return eliminate(graph, turn); })[1];
  return graph.reshape(convert(graph, products, x.type.dtype), batch);
}

}  // namespace hone::ops
