// ONNX Runtime's attention with a key for each head, and its rotary embedding.

#include "compiler/ops/attention.h"

#include "compiler/frontend/onnx/operators/heads.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/contraction.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// `bool[batch, 1, 1, keys]`, from each row's end and then perhaps each row's start.
Value keys_within(Emitter& graph, const Value& bounds, const Expr& batch, const Expr& keys) {
  const Expr& given = bounds.type.shape[0];
  if (fold_literals(given - 3 * batch) == 2)
    throw InputError("a mask of 3 * batch_size + 2 elements is not supported");
  const bool has_starts = fold_literals(given - 2 * batch) == 0;
  KernelBuilder k("keys_within");
  const Operand in =
      k.input("bounds", expect_shape("the mask", bounds.type, {has_starts ? 2 * batch : batch}));
  const Operand y = k.map("y", {batch, 1, 1, keys}, [&](const Index& i) {
    const Expr is_before_end = less(i[3], cast(DType::i64, in({i[0]})));
    if (!has_starts) return is_before_end;
    return is_before_end & less_equal(cast(DType::i64, in({batch + i[0]})), i[3]);
  });
  return graph.call(k.finish({y}), {bounds});
}

/// What a mask adds to the scores: 0, or `filter` for a key that it hides.
Value mask_terms(Emitter& graph, const Value& mask, const Shape& keys, double filter) {
  const Shape& s = mask.type.shape;
  if (s.empty() || s.size() > 3) throw InputError("a mask of rank {} is not supported", s.size());
  const Value seen = s.size() == 1
                         ? keys_within(graph, mask, keys[0], keys[2])
                         : graph.reshape(mask, {s[0], 1, s.size() == 3 ? s[1] : 1, s.back()});
  return apply(graph, "mask_terms", {seen}, [&](const Index& x) {
    const Expr zero = integer_constant(DType::f32, 0);
    return select(less(zero, cast(DType::f32, x[0])), zero, like(zero, filter));
  });
}

/// Attention on [batch, heads, length, depth], of which `past` keys come before the first query.
Value attend(NodeImport& n, const std::vector<Value>& qkv, const Expr& past, size_t mask_input) {
  constexpr size_t bias_input = 5;
  Emitter& graph = n.graph();
  AttentionOptions options{
      .scale = score_scale(n), .mask = n.optional_input(bias_input), .first_query = past};
  const double filter = n.real("mask_filter_value", -10000);
  if (n.has_input(mask_input)) {
    const Value terms = mask_terms(graph, n.input(mask_input), qkv[1].type.shape, filter);
    options.mask = options.mask
                       ? apply(graph, Op::add, terms, convert(graph, *options.mask, DType::f32))
                       : terms;
  }
  if (n.flag("unidirectional")) {
    // A single query sees every key, however many of them are new.
    const Expr& queries = qkv[0].type.shape[2];
    const Expr& keys = qkv[1].type.shape[2];
    if (fold_literals(keys - past - queries) != 0)
      options.first_query = select(equal(queries, 1), keys, past);
    options.keys_after = 0;
  }
  return merge_heads(graph, attention(graph, qkv[0], qkv[1], qkv[2], options).result);
}

/// The `count` parts of [batch, length, heads, count, depth], each as [batch, length, hidden].
std::vector<Value> unpacked(Emitter& graph, const Value& x, int64_t count) {
  require_rank("a packed input", x.type, 5);
  const Shape& s = x.type.shape;
  std::vector<Value> parts = split(graph, x, 3, Index(count, 1));
  for (Value& part : parts) part = graph.reshape(part, {s[0], s[1], s[2] * s[4]});
  return parts;
}

std::vector<Value> queries_keys_and_values(NodeImport& n) {
  if (!n.has_input(1)) return unpacked(n.graph(), n.input(0), 3);
  if (n.has_input(2)) return {n.input(0), n.input(1), n.input(2)};
  const std::vector<Value> pair = unpacked(n.graph(), n.input(1), 2);
  return {n.input(0), pair[0], pair[1]};
}

std::vector<Value> multi_head_attention(NodeImport& n) {
  Emitter& graph = n.graph();
  const int64_t heads = head_count(n, "num_heads");
  std::vector<Value> qkv = queries_keys_and_values(n);
  require_rank("the queries", qkv[0].type, 3);
  // Keys and values that have heads come from a cache, and so have their bias already.
  const auto is_cached = [](const Value& x) { return x.type.shape.size() == 4; };
  if (n.has_input(3)) {
    require_rank("the bias", n.type(3), 1);
    const Expr width = qkv[0].type.shape[2];
    const std::vector<Value> biases =
        split(graph, n.input(3), 0, {width, width, n.shape(3)[0] - 2 * width});
    for (size_t k = 0; k < qkv.size(); ++k) {
      if (!is_cached(qkv[k])) qkv[k] = apply(graph, Op::add, qkv[k], biases[k]);
    }
  }
  for (Value& x : qkv) {
    if (!is_cached(x)) x = heads_first(graph, x, heads);
  }
  qkv[1] = after_past(graph, n.optional_input(6), qkv[1]);
  qkv[2] = after_past(graph, n.optional_input(7), qkv[2]);
  return {attend(n, qkv, n.has_input(6) ? n.shape(6)[2] : 0, 4), qkv[1], qkv[2]};
}

/// The input's three projections, as [batch, heads, length, depth].
std::vector<Value> projections(NodeImport& n) {
  Emitter& graph = n.graph();
  require_rank("the weights", n.type(1), 2);
  const std::vector<int64_t> listed = n.integers("qkv_hidden_sizes");
  const Index widths =
      listed.empty() ? Index(3, n.shape(1)[1] / 3) : Index(listed.begin(), listed.end());
  if (widths.size() != 3) throw InputError("qkv_hidden_sizes must have 3 elements");
  std::vector<Value> qkv = split(graph, n.input(1), 1, widths);
  for (Value& x : qkv) x = graph.call(matmul(n.type(), x.type), {n.input(), x});
  if (n.has_input(2)) {
    const std::vector<Value> biases =
        split(graph, n.shaped_input(2, "the bias", {n.shape(1)[1]}), 0, widths);
    for (size_t k = 0; k < qkv.size(); ++k) qkv[k] = apply(graph, Op::add, qkv[k], biases[k]);
  }
  for (Value& x : qkv) x = heads_first(graph, x, head_count(n, "num_heads"));
  return qkv;
}

/// Its past and its present hold the keys and then the values, along a first axis of 2.
std::vector<Value> projected_attention(NodeImport& n) {
  constexpr size_t mask = 3;
  constexpr size_t past = 4;
  n.require_default("past_present_share_buffer", 0);
  n.require_default("do_rotary", 0);
  n.ignore("rotary_embedding_dim");
  Emitter& graph = n.graph();
  std::vector<Value> qkv = projections(n);
  if (!n.has_input(past) && !n.wants_output(1)) return {attend(n, qkv, 0, mask)};

  const auto stacked = [&](const Value& x) { return graph.reshape(x, joined({1}, x.type.shape)); };
  const Value present = after_past(graph, n.optional_input(past),
                                   concatenate(graph, {stacked(qkv[1]), stacked(qkv[2])}, 0));
  const std::vector<Value> halves = split(graph, present, 0, {1, 1});
  for (const size_t k : {0, 1}) qkv[k + 1] = graph.reshape(halves[k], from(present.type.shape, 1));
  return {attend(n, qkv, n.has_input(past) ? n.shape(past)[3] : 0, mask), present};
}

Value rotary_embedding_of(NodeImport& n) {
  n.require_default("is_packed_batching", 0);
  if (n.real("scale", 1) != 1) throw InputError("a scale other than 1 is not supported");
  require_rank("cos_cache", n.type(2), 2);
  Emitter& graph = n.graph();
  const Expr pairs = n.shape(2)[1];
  const int64_t rotated = n.integer("rotary_embedding_dim", 0);
  const int64_t heads = n.integer("num_heads", 0);
  const size_t length_axis = n.rank() == 4 ? 2 : 1;
  Value x = n.input();
  if (n.rank() != 4) {
    require_rank("the input", x.type, 3);
    x = split_heads(graph, x, heads > 0 ? heads : n.shape()[2] / (2 * pairs));
  }
  const Shape shape = x.type.shape;
  graph.require(
      equal(2 * pairs, rotated > 0 ? rotated : shape[3]) & less_equal(2 * pairs, shape[3]),
      "cos_cache must be half as wide as the rotated part of a head");
  const auto rows = [&](size_t table) {
    if (n.shape(1).size() > 1) return rows_at(graph, n.input(table), n.input(1));
    const Expr first = graph.size(cast(DType::i64, n.scalar(1)));
    return rows_from(graph, n.input(table), first, shape[length_axis]);
  };
  const Value cosines = rows(2);
  const Value sines = rows(3);
  const Kernel kernel =
      rotary_embedding(x.type, cosines.type, sines.type, length_axis, pairs, n.flag("interleaved"));
  return graph.reshape(graph.call(kernel, {x, cosines, sines}), n.shape());
}

}  // namespace

void add_contrib_attention_operators(OperatorTable& table) {
  table["com.microsoft.Attention"] = projected_attention;
  table["com.microsoft.MultiHeadAttention"] = multi_head_attention;
  table["com.microsoft.RotaryEmbedding"] = rotary_embedding_of;
}

}  // namespace hone::onnx
