#include "compiler/ops/attention.h"

#include <cmath>

#include "compiler/ops/composite.h"
#include "compiler/ops/contraction.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/shapes.h"

namespace hone::ops {
namespace {

/// a [batch, heads, m, k] by b [batch, shared, k, n].
Value multiply_heads(Emitter& graph, const Value& a, const Value& b) {
  const Shape& left = a.type.shape;
  const Shape& right = b.type.shape;
  if (left[1] == right[1]) return graph.call(matmul(a.type, b.type), {a, b});
  const Value grouped = graph.reshape(a, {left[0], right[1], left[1] / right[1], left[2], left[3]});
  const Value shared = graph.reshape(b, inserted(right, 2, 1));
  return graph.reshape(graph.call(matmul(grouped.type, shared.type), {grouped, shared}),
                       with(left, 3, right[3]));
}

Value apply_masks(Emitter& graph, const Value& scores, const AttentionOptions& options) {
  const Shape& shape = scores.type.shape;
  KernelBuilder k("mask");
  const Operand in = k.input("x", scores.type);
  std::vector<Value> args{scores};
  std::optional<Operand> mask;
  std::optional<Operand> counts;
  Shape covered = shape;
  if (options.mask) {
    const TensorType& type = options.mask->type;
    if (options.pads_mask && !type.shape.empty()) covered.back() = type.shape.back();
    mask = k.broadcast_input("mask", type, covered);
    args.push_back(*options.mask);
  }
  if (options.key_counts) {
    counts =
        k.input("counts", expect_shape("the key counts", options.key_counts->type, {shape[0]}));
    args.push_back(*options.key_counts);
  }
  const Operand y = k.map("y", shape, [&](const Index& i) {
    const Expr& key = i[3];
    const Expr count = counts ? cast(DType::i64, (*counts)({i[0]})) : shape[3];
    const Expr query = i[2] + (counts ? count - shape[2] : options.first_query);
    const Expr unseen = identity_of(Combiner::max, in.dtype());
    Expr value = in(i);
    if (mask) {
      const Expr entry = mask->broadcast(i, covered);
      value = entry->dtype == DType::boolean ? select(entry, value, unseen)
                                             : value + cast(in.dtype(), entry);
    }
    Expr is_seen = integer_constant(DType::boolean, 1);
    if (covered.back() != shape.back()) is_seen = less(key, covered.back());
    if (counts) is_seen = is_seen & less(key, count);
    if (options.keys_before) is_seen = is_seen & less_equal(query - *options.keys_before, key);
    if (options.keys_after) is_seen = is_seen & less_equal(key, query + *options.keys_after);
    return select(is_seen, value, unseen);
  });
  return graph.call(k.finish({y}), args);
}

/// Each row's weights add up to 1, less the share of its head's sink.
Value softmax_with_sinks(Emitter& graph, const Value& scores, const Value& sinks) {
  const Shape& shape = scores.type.shape;
  const Shape rows = part(shape, 0, 3);
  KernelBuilder k("softmax");
  const Operand x = k.input("x", scores.type);
  const Operand given = k.input("sinks", expect_shape("the sinks", sinks.type, {shape[1]}));
  // A finite peak gives zeros for a query that sees no key.
  const auto sink = [&](const Index& row) {
    return maximum(cast(x.dtype(), given({row[1]})), min_value(x.dtype()));
  };
  const Operand peak =
      k.reduce("peak", rows, Combiner::max, {shape[3]},
               [&](const Index& i, const Index& r) { return maximum(x(joined(i, r)), sink(i)); });
  const Operand weight =
      k.map("weight", shape, [&](const Index& i) { return exp(x(i) - peak(part(i, 0, 3))); });
  const Operand total = k.sum("total", rows, {shape[3]},
                              [&](const Index& i, const Index& r) { return weight(joined(i, r)); });
  const Operand scale = k.map(
      "scale", rows, [&](const Index& i) { return 1.0 / (total(i) + exp(sink(i) - peak(i))); });
  const Operand y =
      k.map("y", shape, [&](const Index& i) { return weight(i) * scale(part(i, 0, 3)); });
  return graph.call(k.finish({y}), {scores, sinks});
}

}  // namespace

Attention attention(Emitter& graph, const Value& q, const Value& k, const Value& v,
                    const AttentionOptions& options) {
  for (const Value* operand : {&q, &k, &v}) require_rank("each operand", operand->type, 4);
  // Scores overflow a 16-bit float before they are scaled.
  const DType dtype = working_type(q.type.dtype);
  const Value queries = convert(graph, q, dtype);
  const auto change = [&](const char* name, const Value& x, const auto& formula) {
    return graph.call(activation(name, x.type, formula), {x});
  };
  Attention steps;
  steps.scaled = change("scale", multiply_heads(graph, queries, permute(graph, k, {0, 1, 3, 2})),
                        [&](const Expr& x) {
                          if (options.scale) return x * *options.scale;
                          return x * (1.0 / sqrt(cast(x->dtype, q.type.shape[3])));
                        });
  steps.capped = steps.scaled;
  if (options.softcap != 0) {
    steps.capped = change("softcap", steps.scaled, [&](const Expr& x) {
      return tanh(x / options.softcap) * options.softcap;
    });
  }
  const bool may_hide_all = options.mask || options.key_counts || options.keys_before;
  steps.masked =
      may_hide_all || options.keys_after ? apply_masks(graph, steps.capped, options) : steps.capped;
  const Value scores = convert(graph, steps.masked, options.softmax_type.value_or(dtype));
  const Value shares = options.sinks
                           ? softmax_with_sinks(graph, scores, *options.sinks)
                           : graph.call(softmax(scores.type, {3}, may_hide_all), {scores});
  steps.weights = convert(graph, shares, dtype);
  const Value weights = convert(graph, steps.weights, working_type(v.type.dtype));
  if (is_half(v.type.dtype)) graph.declare(weights, v.type.dtype);
  steps.result = multiply_heads(graph, weights, v);
  for (Value* step : {&steps.scaled, &steps.capped, &steps.masked, &steps.weights, &steps.result})
    *step = convert(graph, *step, q.type.dtype);
  return steps;
}

Kernel rotary_embedding(const TensorType& x, const TensorType& cosines, const TensorType& sines,
                        size_t length_axis, const Expr& pairs, bool interleaved) {
  const Shape angles{x.shape[0], x.shape[length_axis], pairs};
  KernelBuilder k("rotary_embedding");
  const Operand in = k.input("x", x);
  const Operand cosine = k.broadcast_input("cosines", cosines, angles);
  const Operand sine = k.broadcast_input("sines", sines, angles);
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    const Expr& position = i.back();
    const Expr is_second = interleaved ? equal(position % 2, 1) : less_equal(pairs, position);
    const Expr gap = interleaved ? 1 : pairs;
    const auto beside = [&](const Expr& offset) {
      // Clipping changes nothing, but lets a neighbour's index be proved in range.
      const Expr partner =
          interleaved ? clip(position + offset, 0, x.shape.back() - 1) : position + offset;
      return in(with(i, i.size() - 1, partner));
    };
    const Index angle{i[0], i[length_axis], interleaved ? position / 2 : position % pairs};
    const Expr turned =
        in(i)*cosine.broadcast(angle, angles) +
        select(is_second, beside(-gap), -beside(gap)) * sine.broadcast(angle, angles);
    return select(less(position, 2 * pairs), turned, in(i));
  })});
}

}  // namespace hone::ops
