// Reductions, and the products, normalisations and losses that are built on them.

#include <utility>

#include "compiler/frontend/onnx/operators/encoded.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/contraction.h"
#include "compiler/ops/determinant.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

constexpr double default_epsilon = 1e-5;

Value reduce_input(NodeImport& n, Reduction reduction) {
  Shape axes = n.list("axes", 1, reduction == Reduction::sum ? 13 : 18).value_or(Shape());
  if (!n.flag("noop_with_empty_axes") && axes.empty()) axes = first_axes(n.rank());
  return reduce(n.graph(), reduction, n.input(), axes, n.flag("keepdims", true));
}

void add_reductions(OperatorTable& table) {
  for (const auto& [name, reduction] : std::initializer_list<std::pair<const char*, Reduction>>{
           {"ReduceSum", Reduction::sum},
           {"ReduceProd", Reduction::prod},
           {"ReduceMin", Reduction::min},
           {"ReduceMax", Reduction::max},
           {"ReduceMean", Reduction::mean},
           {"ReduceL1", Reduction::l1},
           {"ReduceL2", Reduction::l2},
           {"ReduceSumSquare", Reduction::sum_square},
           {"ReduceLogSum", Reduction::log_sum},
           {"ReduceLogSumExp", Reduction::log_sum_exp}}) {
    table[name] = [=](NodeImport& n) { return reduce_input(n, reduction); };
  }
  for (const Combiner best : {Combiner::min, Combiner::max}) {
    table[best == Combiner::min ? "ArgMin" : "ArgMax"] = [=](NodeImport& n) {
      const Rows rows(n.shape(), std::vector{n.axis(0)}, n.flag("keepdims", true));
      return n.run(arg_reduce({best, n.flag("select_last_index")}, n.type(), rows));
    };
  }
  for (const Combiner combiner : {Combiner::sum, Combiner::prod}) {
    table[combiner == Combiner::sum ? "CumSum" : "CumProd"] = [=](NodeImport& n) {
      const Expr axis = fold_literals(cast(DType::i64, n.scalar(1)));
      return n.run(cumulative(n.type(), axis, {combiner, n.flag("exclusive"), n.flag("reverse")}));
    };
  }
}

/// Before opset 13, softmax and its kin took every axis from "axis" on as one row.
std::vector<size_t> softmax_axes(NodeImport& n) {
  return n.opset() < 13 ? axes_from(n.axis(1), n.rank()) : std::vector{n.axis(-1)};
}

Value hardmax(NodeImport& n) {
  const Rows rows(n.shape(), softmax_axes(n));
  const Value best = n.run(arg_reduce({Combiner::max}, n.type(), rows))[0];
  KernelBuilder k("hardmax");
  const Operand position = k.input("best", best.type);
  const Operand y = k.map("y", n.shape(), [&](const Index& i) {
    const Expr own = flatten_index(rows.position_in_row(i), rows.inner());
    return cast(n.type().dtype, equal(own, position(rows.row_of(i))));
  });
  return n.graph().call(k.finish({y}), {best});
}

/// Input `input`, which has the shape `channels`, made to broadcast over the spatial axes.
Value per_channel(NodeImport& n, size_t input, const Shape& channels) {
  return n.graph().reshape(n.input(input),
                           joined(channels, Shape(std::max<size_t>(n.rank(), 2) - 2, 1)));
}

Value batch_normalization(NodeImport& n) {
  n.require_default("training_mode", 0);
  n.ignore("momentum");  // Only training uses it.
  const bool is_per_channel = n.flag("spatial", true);
  std::vector<Value> parameters;
  for (size_t input = 1; input <= 4; ++input) {
    parameters.push_back(is_per_channel ? per_channel(n, input, {n.rank() > 1 ? n.shape()[1] : 1})
                                        : n.input(input));
  }
  Kernel kernel = batch_norm(n.type(), types_of(parameters), n.real("epsilon", default_epsilon));
  parameters.insert(parameters.begin(), n.input());
  return n.graph().call(std::move(kernel), parameters);
}

/// `channels` is the channel axis, whole or split into groups; rows start after its first entry.
Value normalize_groups(NodeImport& n, const Shape& channels, const Shape& parameter_shape) {
  const Value x =
      n.graph().reshape(n.input(), joined(joined({n.shape()[0]}, channels), from(n.shape(), 2)));
  const Value scale = per_channel(n, 1, parameter_shape);
  const Value bias = per_channel(n, 2, parameter_shape);
  const Standardization options{axes_from(2, x.type.shape.size()),
                                n.real("epsilon", default_epsilon), true, scale.type, bias.type};
  return n.graph().reshape(n.graph().call(layer_norm(x.type, options), {x, scale, bias}),
                           n.shape());
}

Value group_normalization(NodeImport& n) {
  require_rank_at_least("the input", n.type(), 2);
  n.require_default("stash_type", 1);
  const int64_t groups = n.integer("num_groups");
  const Shape channels{groups, n.shape()[1] / groups};
  // Opset 18 had one scale for each group; 21 has one for each channel.
  return normalize_groups(n, channels, n.opset() < 21 ? Shape{groups, 1} : channels);
}

std::vector<Value> layer_normalization(NodeImport& n, bool subtract_mean) {
  n.require_default("stash_type", 1);
  std::vector<Value> results = n.run(layer_norm(
      n.type(), {axes_from(n.axis(-1), n.rank()), n.real("epsilon", default_epsilon), subtract_mean,
                 n.type(1), n.optional_type(2), n.wants_output(1) || n.wants_output(2)}));
  for (size_t k = 1; k < results.size(); ++k)
    results[k] = convert(n.graph(), results[k], DType::f32);
  return results;
}

Value widened(Emitter& graph, const Value& x) {
  return convert(graph, x, working_type(x.type.dtype));
}

Value mean_variance_normalization(NodeImport& n) {
  Emitter& graph = n.graph();
  const std::vector<int64_t> given =
      n.has("axes") ? n.integers("axes") : std::vector<int64_t>{0, 2, 3};
  const Index axes(given.begin(), given.end());
  const Value wide = widened(graph, n.input());
  const Value centred =
      apply(graph, Op::sub, wide, reduce(graph, Reduction::mean, wide, axes, true));
  const Value variance = reduce(graph, Reduction::variance, wide, axes, true);
  // Unlike the other normalisations, it adds epsilon to the deviation.
  return apply(graph, "standardize", {centred, variance}, [&](const Index& x) {
    return cast(n.type().dtype, x[0] / (sqrt(x[1]) + n.real("epsilon", 1e-9)));
  });
}

void add_normalizations(OperatorTable& table) {
  table["Softmax"] = [](NodeImport& n) { return n.run(softmax(n.type(), softmax_axes(n))); };
  table["LogSoftmax"] = [](NodeImport& n) { return n.run(log_softmax(n.type(), softmax_axes(n))); };
  table["Hardmax"] = hardmax;
  table["Det"] = [](NodeImport& n) { return determinant(n.graph(), n.input()); };
  table["BatchNormalization"] = batch_normalization;
  table["GroupNormalization"] = group_normalization;
  table["InstanceNormalization"] = [](NodeImport& n) {
    require_rank_at_least("the input", n.type(), 2);
    return normalize_groups(n, {n.shape()[1]}, {n.shape()[1]});
  };
  table["LayerNormalization"] = [](NodeImport& n) { return layer_normalization(n, true); };
  table["RMSNormalization"] = [](NodeImport& n) { return layer_normalization(n, false); };
  table["MeanVarianceNormalization"] = mean_variance_normalization;
  table["LpNormalization"] = [](NodeImport& n) {
    return n.run(lp_normalize(n.type(), n.axis(-1), n.integer("p", 2)));
  };
  table["LRN"] = [](NodeImport& n) {
    require_rank_at_least("the input", n.type(), 2);
    const LocalResponse usual;
    return n.run(lrn(n.type(), {n.integer("size"), 1, n.real("alpha", usual.alpha),
                                n.real("beta", usual.beta), n.real("bias", usual.bias)}));
  };
}

Value matmul_of(NodeImport& n) {
  if (const std::optional<Value> product = multiply_by_encoded(n, false, false)) return *product;
  return n.run(matmul(n.type(0), n.type(1)))[0];
}

Value gemm_of(NodeImport& n) {
  const Gemm options{n.flag("transA"), n.flag("transB"), n.real("alpha", 1), n.real("beta", 1),
                     n.optional_type(2)};
  const Kernel kernel = gemm(n.type(0), n.type(1), options);  // It checks the shapes for both ways.
  const std::optional<Value> product =
      multiply_by_encoded(n, options.transpose_a, options.transpose_b);
  if (!product) return n.run(kernel)[0];
  std::vector<Value> terms{*product};
  if (options.c && options.beta != 0) terms.push_back(n.input(2));
  return apply(n.graph(), "scale_and_add", terms, [&](const Index& x) {
    const Expr scaled = widen(x[0]) * options.alpha;
    return cast(x[0]->dtype, x.size() > 1 ? scaled + widen(x[1]) * options.beta : scaled);
  });
}

Value likelihood_loss(NodeImport& n, const Value& log_probabilities) {
  enum class Total : uint8_t { mean, sum, none };
  const auto total = n.choice<Total>(
      "reduction", {{"mean", Total::mean}, {"sum", Total::sum}, {"none", Total::none}});
  Emitter& graph = n.graph();
  std::vector<Value> args{log_probabilities, n.input(1)};
  if (n.has_input(2)) args.push_back(n.input(2));
  const auto ignored =
      n.has("ignore_index") ? std::optional(n.integer("ignore_index")) : std::nullopt;
  const std::vector<Value> terms = graph.call_all(
      negative_log_likelihood(n.type(0), n.type(1), n.optional_type(2), ignored), args);
  if (total == Total::none) return terms[0];
  const auto sum = [&](const Value& x) {
    return reduce(graph, Reduction::sum, widened(graph, x), first_axes(n.rank() - 1), false);
  };
  const Value loss = sum(terms[0]);
  return convert(graph, total == Total::sum ? loss : apply(graph, Op::div, loss, sum(terms[1])),
                 n.type().dtype);
}

}  // namespace

void add_reduction_operators(OperatorTable& table) {
  add_reductions(table);
  add_normalizations(table);
  table["MatMul"] = matmul_of;
  table["Gemm"] = gemm_of;
  table["Einsum"] = [](NodeImport& n) {
    return n.run(einsum(n.text("equation"), types_of(n.inputs())));
  };
  table["NegativeLogLikelihoodLoss"] = [](NodeImport& n) { return likelihood_loss(n, n.input()); };
  table["SoftmaxCrossEntropyLoss"] = [](NodeImport& n) {
    const Value logs = n.run(log_softmax(n.type(), {normalize_axis(1, n.rank())}))[0];
    return std::vector{likelihood_loss(n, logs), logs};
  };
}

}  // namespace hone::onnx
