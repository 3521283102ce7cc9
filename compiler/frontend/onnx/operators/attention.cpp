#include "compiler/ops/attention.h"

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// [batch, length, heads * depth] as [batch, length, heads, depth].
Value split_heads(NodeImport& n, const Value& x, const char* heads_attribute) {
  require_rank("each input", x.type, 3);
  const Shape& s = x.type.shape;
  const int64_t heads = n.integer(heads_attribute);
  if (heads < 1) throw InputError("{} must be positive, not {}", heads_attribute, heads);
  return n.graph().reshape(x, {s[0], s[1], heads, s[2] / heads});
}

/// An input as [batch, heads, length, depth], after its `past` if it has one.
Value heads_of(NodeImport& n, size_t input, const char* heads_attribute,
               const std::optional<Value>& past = {}) {
  Value x = n.input(input);
  if (x.type.shape.size() == 4) {
    n.ignore(heads_attribute);  // The shape says it.
  } else {
    x = permute(n.graph(), split_heads(n, x, heads_attribute), {0, 2, 1, 3});
  }
  if (!past) return x;
  require_rank("the past", past->type, 4);
  return n.graph().call(concat({past->type, x.type}, 2), {*past, x});
}

AttentionOptions attention_options(NodeImport& n) {
  AttentionOptions options{.softcap = n.real("softcap", 0),
                           .mask = n.optional_input(3),
                           .key_counts = n.optional_input(6),
                           .first_query = n.has_input(4) ? n.shape(4)[2] : 0};
  // Opset 23 broadcasts the mask's last axis. One that is too short for that is padded there too.
  options.pads_mask = n.opset() >= 24 || (options.mask && !n.shape(3).empty() &&
                                          n.shape(3).back().as_integer().value_or(1) != 1);
  if (n.has("scale")) options.scale = n.real("scale");
  if (n.has("softmax_precision")) options.softmax_type = n.dtype("softmax_precision");
  if (n.integer("left_window_size", -1) >= 0) options.keys_before = n.integer("left_window_size");
  if (n.integer("right_window_size", -1) >= 0) options.keys_after = n.integer("right_window_size");
  if (n.flag("is_causal")) options.keys_after = 0;
  return options;
}

std::vector<Value> attention_of(NodeImport& n) {
  const Value q = heads_of(n, 0, "q_num_heads");
  const Value k = heads_of(n, 1, "kv_num_heads", n.optional_input(4));
  const Value v = heads_of(n, 2, "kv_num_heads", n.optional_input(5));
  const Attention steps = attention(n.graph(), q, k, v, attention_options(n));
  Value y = steps.result;
  if (n.rank() == 3) {
    const Shape s = y.type.shape;
    y = shuffle_axes(n.graph(), y, s, {0, 2, 1, 3}, {s[0], s[2], s[1] * s[3]});
  }
  const std::vector scores{steps.scaled, steps.capped, steps.masked, steps.weights};
  const int64_t mode = n.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode >= std::ssize(scores)) n.require_default("qk_matmul_output_mode", 0);
  return {y, k, v, scores[mode]};
}

Value rotary_embedding_of(NodeImport& n) {
  Emitter& graph = n.graph();
  const bool has_heads = n.rank() == 4;
  n.ignore("num_heads");  // Where the shape has heads, it says how many.
  const Value x = has_heads ? n.input() : split_heads(n, n.input(), "num_heads");
  const auto angles = [&](size_t input) {
    if (!n.has_input(3)) return n.input(input);
    require_rank("each cache", n.type(input), 2);
    return graph.call(take(n.type(input), n.type(3), 0), {n.input(input), n.input(3)});
  };
  const Value cosines = angles(1);
  const Value sines = angles(2);
  const Expr& depth = x.type.shape[3];
  const Expr rotated =
      n.integer("rotary_embedding_dim", 0) == 0 ? depth : n.integer("rotary_embedding_dim");
  graph.require(less_equal(rotated, depth), "rotary_embedding_dim exceeds the size of a head");
  const Kernel kernel = rotary_embedding(x.type, cosines.type, sines.type, has_heads ? 2 : 1,
                                         fold_literals(rotated / 2), n.flag("interleaved"));
  return graph.reshape(graph.call(kernel, {x, cosines, sines}), n.shape());
}

}  // namespace

void add_attention_operators(OperatorTable& table) {
  table["Attention"] = attention_of;
  table["RotaryEmbedding"] = rotary_embedding_of;
}

}  // namespace hone::onnx
