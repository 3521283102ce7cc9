// A decoder's causal attention, with its rotary embedding and its cache of keys and values.

#include <algorithm>
#include <array>
#include <span>

#include "compiler/frontend/onnx/operators/heads.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

constexpr size_t past_keys = 3;
constexpr size_t past_values = 4;
constexpr size_t last_positions = 5;  ///< `seqlens_k`: each row's length less 1, with its past.
constexpr size_t total_length = 6;
constexpr size_t cosine_table = 7;
constexpr size_t sine_table = 8;
constexpr size_t position_ids = 9;
constexpr size_t score_bias = 10;
constexpr size_t head_sinks = 11;
constexpr size_t query_gains = 14;
constexpr size_t key_gains = 15;

/// The queries, keys and values of the new tokens, as [batch, heads, length, depth].
std::array<Value, 3> new_heads(NodeImport& n) {
  Emitter& graph = n.graph();
  const int64_t heads = head_count(n, "num_heads");
  const int64_t shared = head_count(n, "kv_num_heads");
  if (heads % shared != 0)
    throw InputError("num_heads, {}, must be a multiple of kv_num_heads, {}", heads, shared);
  if (!n.has_input(1)) {
    const std::vector<Value> parts =
        split(graph, heads_first(graph, n.input(), heads + 2 * shared), 1, {heads, shared, shared});
    return {parts[0], parts[1], parts[2]};
  }
  const Value q = heads_first(graph, n.input(), heads);
  const Shape wanted = with(n.shape(), 2, fold_literals(shared * q.type.shape[3]));
  const auto beside = [&](size_t input, std::string_view what) {
    return heads_first(graph, n.shaped_input(input, what, wanted), shared);
  };
  return {q, beside(1, "the keys"), beside(2, "the values")};
}

/// The RMS norm of each head of the queries and of the keys, if the node has weights for it.
void normalize_heads(NodeImport& n, std::array<Value, 3>& heads) {
  const double shared_epsilon = n.real("qk_norm_epsilon", 1e-6);
  const std::array epsilons{n.real("q_norm_epsilon", shared_epsilon),
                            n.real("k_norm_epsilon", shared_epsilon)};
  if (n.has_input(query_gains) != n.has_input(key_gains))
    throw InputError("q_norm_weight and k_norm_weight must be given together");
  for (size_t i = 0; n.has_input(query_gains) && i < epsilons.size(); ++i) {
    Value& x = heads[i];
    const Value gains = n.shaped_input(query_gains + i, "each norm's weight", {x.type.shape[3]});
    const Standardization norm{
        .axes = {3}, .epsilon = epsilons[i], .subtract_mean = false, .scale = gains.type};
    x = n.graph().call(layer_norm(x.type, norm), {x, gains});
  }
}

/// A smooth softmax has a sink of 0 for each head.
std::optional<Value> sinks_of(NodeImport& n, const Expr& heads) {
  const bool is_smooth = n.integer("smooth_softmax", 0) == 1;
  if (n.has_input(head_sinks)) return n.shaped_input(head_sinks, "head_sink", {heads});
  if (!is_smooth) return std::nullopt;
  return n.graph().call(full({heads}, float_constant(DType::f32, 0)), {});
}

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(NodeImport& n)
      : n_(n),
        graph_(n.graph()),
        new_(new_heads(n)),
        batch_(n.shape()[0]),
        length_(n.shape()[1]),
        total_(graph_.size(cast(DType::i64, n.scalar(total_length)))),
        is_first_prompt_(equal(total_, length_)),
        lasts_(convert(graph_, graph_.reshape(n.input(last_positions), {batch_}), DType::i64)),
        window_(n.integer("local_window_size", -1)),
        options_{.scale = score_scale(n), .softcap = std::max(n.real("softcap", 0), 0.0)} {
    normalize_heads(n, new_);
    options_.sinks = sinks_of(n, new_[0].type.shape[1]);
    if (window_ < -1 || window_ == 0)
      throw InputError("local_window_size must be positive or -1, not {}", window_);
    if (n.has_input(past_keys) != n.has_input(past_values))
      throw InputError("past_key and past_value must be given together");
    if (n.has_input(past_keys)) {
      // The model builder leaves the depth of the past open, but a first call needs to know it.
      for (const size_t past : {past_keys, past_values}) {
        require_rank("the past", n.type(past), 4);
        for (const size_t axis : {1, 3})
          n.fix_extent(n.shape(past)[axis], new_[1].type.shape[axis]);
      }
      past_ = n.shape(past_keys)[2];
    }
    if (n.has_input(score_bias)) {
      const Shape& given = n.shape(score_bias);
      require_rank("attention_bias", n.type(score_bias), 4);
      options_.mask =
          n.shaped_input(score_bias, "attention_bias", {given[0], given[1], length_, total_});
    }
  }

  /// A past of a fixed length cannot be given the longer present in the next call, so it is a
  /// buffer with room to spare.
  std::vector<Value> emit() { return past_.as_integer() > 0 ? in_buffer() : by_appending(); }

 private:
  /// The present is the past and then the new rows, so it can grow in place. Padding on the right
  /// of a first prompt needs no mask, since the causal one hides it from the tokens before it.
  std::vector<Value> by_appending() {
    require_whole_past();
    rotate([&](const Value& table) { return rows_from(graph_, table, past_, length_); });
    options_.first_query = past_;
    options_.keys_after = 0;
    if (window_ > 0) options_.keys_before = window_ - 1;
    if (options_.mask) {
      const Shape& given = options_.mask->type.shape;
      options_.mask = graph_.reshape(*options_.mask, with(given, 3, past_ + length_));
    }
    return attend(after_past(graph_, n_.optional_input(past_keys), new_[1]),
                  after_past(graph_, n_.optional_input(past_values), new_[2]));
  }

  /// Each row of the batch has a length of its own, and its new tokens are written there.
  std::vector<Value> in_buffer() {
    const Expr capacity = graph_.size(maximum(total_, past_));
    require_of_each_row(
        [&](const Expr& last) {
          return in_range(last, total_) & in_range(start_of(last), past_ + 1);
        },
        "seqlens_k does not fit the past and total_sequence_length");
    KernelBuilder k("positions");
    const Operand last = k.input("lasts", lasts_.type);
    const Operand y = k.map("y", {batch_, length_},
                            [&](const Index& i) { return start_of(last({i[0]})) + i[1]; });
    const Value positions = graph_.call(k.finish({y}), {lasts_});
    rotate([&](const Value& table) { return rows_at(graph_, table, positions); });
    options_.mask = buffer_mask(capacity);
    return attend(written(n_.input(past_keys), new_[1], capacity),
                  written(n_.input(past_values), new_[2], capacity));
  }

  std::vector<Value> attend(const Value& keys, const Value& values) {
    return {merge_heads(graph_, attention(graph_, new_[0], keys, values, options_).result), keys,
            values};
  }

  /// Where the new tokens start in a row whose last valid position is `last`.
  Expr start_of(const Expr& last) const { return select(is_first_prompt_, 0, last + 1 - length_); }

  void require_of_each_row(const std::function<Expr(const Expr& last)>& holds,
                           const std::string& message) {
    KernelBuilder k("count_misfits");
    const Operand last = k.input("lasts", lasts_.type);
    const Operand misfits = k.sum("misfits", {}, {batch_}, [&](const Index&, const Index& row) {
      return cast(DType::i64, ~holds(last(row)));
    });
    const Expr count = graph_.size(graph_.element(graph_.call(k.finish({misfits}), {lasts_})));
    graph_.require(equal(count, 0), message);
  }

  /// All the layers of a decoder share their lengths, so only the first one reads them.
  void require_whole_past() {
    const std::string lengths = fmt::format("{} {} {}", n_.input(last_positions).name,
                                            n_.input(total_length).name, describe({length_}));
    const Expr first_past = n_.once(lengths, [&] {
      graph_.require(equal(total_, past_ + length_),
                     "GroupQueryAttention's total_sequence_length must be the length of the past "
                     "plus that of the new tokens; give only the valid part of the past");
      require_of_each_row(
          [&](const Expr& last) { return equal(past_, 0) | equal(last + 1, past_ + length_); },
          "GroupQueryAttention cannot continue a batch whose rows have unequal lengths: after the "
          "first prompt, each seqlens_k must be total_sequence_length - 1, so the attention mask "
          "must be all ones");
      return past_;
    });
    graph_.require(equal(past_, first_past), "the layers' pasts must have the same length");
  }

  /// `usual_rows` gives a table's rows for the new tokens, unless the node lists their positions.
  void rotate(const std::function<Value(const Value& table)>& usual_rows) {
    const bool interleaved = n_.flag("rotary_interleaved");
    if (!n_.flag("do_rotary")) {
      for (const size_t unused : {cosine_table, sine_table, position_ids})
        n_.optional_input(unused);
      return;
    }
    const auto rows = [&](size_t table) {
      return n_.has_input(position_ids) ? rows_at(graph_, n_.input(table), listed_positions())
                                        : usual_rows(n_.input(table));
    };
    const Value cosines = rows(cosine_table);
    const Value sines = rows(sine_table);
    const Expr& pairs = cosines.type.shape.back();
    graph_.require(less_equal(2 * pairs, new_[0].type.shape[3]),
                   "cos_cache is wider than half a head");
    for (Value& x : std::span(new_).first(2)) {
      x = graph_.call(rotary_embedding(x.type, cosines.type, sines.type, 2, pairs, interleaved),
                      {x, cosines, sines});
    }
  }

  /// All the rows of a first prompt count up from the first of `position_ids`.
  Value listed_positions() {
    require_rank("position_ids", n_.type(position_ids), 2);
    KernelBuilder k("positions");
    const Operand ids = k.input("ids", n_.type(position_ids));
    const Operand y = k.map("y", {batch_, length_}, [&](const Index& i) {
      const auto id = [&](const Expr& row, const Expr& column) {
        return cast(DType::i64,
                    ids({checked(row, ids.shape()[0]), checked(column, ids.shape()[1])}));
      };
      return select(is_first_prompt_, id(0, 0) + i[1], id(i[0], i[1]));
    });
    return graph_.call(k.finish({y}), {n_.input(position_ids)});
  }

  /// The valid part of each row of `past`, then `rows`, then zeros.
  Value written(const Value& past, const Value& rows, const Expr& capacity) {
    const Shape& shape = rows.type.shape;
    KernelBuilder k("write_cache");
    const Operand old = k.input("past", expect_shape("the past", past.type, with(shape, 2, past_)));
    const Operand added = k.input("rows", rows.type);
    const Operand last = k.input("lasts", lasts_.type);
    const Operand y = k.map("y", with(shape, 2, capacity), [&](const Index& i) {
      const Expr token = i[2] - start_of(last({i[0]}));
      return select(less(token, 0), old(with(i, 2, checked(i[2], past_))),
                    select(less(token, length_), added(with(i, 2, checked(token, length_))),
                           integer_constant(added.dtype(), 0)));
    });
    return graph_.call(k.finish({y}), {past, rows, lasts_});
  }

  /// What is added to the scores: the bias where a query sees a key, and -infinity elsewhere.
  Value buffer_mask(const Expr& capacity) {
    KernelBuilder k("cache_mask");
    const Operand last = k.input("lasts", lasts_.type);
    std::vector<Value> args{lasts_};
    Shape shape{batch_, 1, length_, capacity};
    std::optional<Operand> bias;
    if (options_.mask) {
      shape[1] = options_.mask->type.shape[1];
      bias = k.broadcast_input("bias", options_.mask->type, with(shape, 3, total_));
      args.push_back(*options_.mask);
    }
    const Operand y = k.map("y", shape, [&](const Index& i) {
      const Expr& key = i[3];
      const Expr query = start_of(last({i[0]})) + i[2];
      Expr is_seen = less_equal(key, minimum(query, last({i[0]}))) & less(key, total_);
      if (window_ > 0) is_seen = is_seen & less(query - window_, key);
      const Expr added = bias ? widen(bias->broadcast(i, with(shape, 3, total_)))
                              : integer_constant(DType::f32, 0);
      return select(is_seen, added, identity_of(Combiner::max, added->dtype));
    });
    return graph_.call(k.finish({y}), args);
  }

  NodeImport& n_;
  Emitter& graph_;
  std::array<Value, 3> new_;
  Expr batch_;
  Expr length_;  ///< Of the new tokens.
  Expr past_ = 0;
  Expr total_;
  Expr is_first_prompt_;
  Value lasts_;
  int64_t window_;  ///< How many keys a query sees, its own included; -1 for all.
  AttentionOptions options_;
};

}  // namespace

void add_group_query_attention(OperatorTable& table) {
  table["com.microsoft.GroupQueryAttention"] = [](NodeImport& n) {
    n.require_default("causal", 1);
    for (const char* name : {"qk_output", "sliding_window_cache", "kv_cache_bit_width"})
      n.require_default(name, 0);
    for (const char* name : {"k_quant_type", "v_quant_type"}) n.choice<int>(name, {{"NONE", 0}});
    return GroupQueryAttention(n).emit();
  };
}

}  // namespace hone::onnx
