#include "compiler/ops/attention.h"

#include "compiler/frontend/onnx/operators/heads.h"
#include "compiler/frontend/onnx/operators/table.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// An input as [batch, heads, length, depth], after its `past` if it has one.
Value heads_of(NodeImport& n, size_t input, const char* heads_attribute,
               const std::optional<Value>& past = {}) {
  Value x = n.input(input);
  if (x.type.shape.size() == 4) {
    n.ignore(heads_attribute);  // The shape says it.
  } else {
    x = heads_first(n.graph(), x, head_count(n, heads_attribute));
  }
  return after_past(n.graph(), past, x);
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
  const Value y = n.rank() == 3 ? merge_heads(n.graph(), steps.result) : steps.result;
  const std::vector scores{steps.scaled, steps.capped, steps.masked, steps.weights};
  const int64_t mode = n.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode >= std::ssize(scores)) n.require_default("qk_matmul_output_mode", 0);
  return {y, k, v, scores[mode]};
}

Value rotary_embedding_of(NodeImport& n) {
  Emitter& graph = n.graph();
  const bool has_heads = n.rank() == 4;
  n.ignore("num_heads");  // Where the shape has heads, it says how many.
  const Value x = has_heads ? n.input() : split_heads(graph, n.input(), head_count(n, "num_heads"));
  const auto angles = [&](size_t input) {
    return n.has_input(3) ? rows_at(graph, n.input(input), n.input(3)) : n.input(input);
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
