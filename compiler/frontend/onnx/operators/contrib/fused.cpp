// The normalisations, activations and products that ONNX Runtime's tools fuse from several nodes.

#include <algorithm>

#include "compiler/frontend/onnx/operators/heads.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/contraction.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/shapes.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// In the working type, so that a sum of 16-bit floats is normalised before it can overflow.
Value wide_sum(Emitter& graph, const std::vector<Value>& terms) {
  return apply(graph, "add", terms, [](const Index& x) {
    Expr total = widen(x[0]);
    for (const Expr& term : from(x, 1)) total = total + widen(term);
    return total;
  });
}

/// Normalises x's last axis. The operands after x are the scale and perhaps the bias.
std::vector<Value> normalize(NodeImport& n, const std::vector<Value>& args,
                             Standardization options) {
  require_rank_at_least("the input", args[0].type, 1);
  options.axes = {args[0].type.shape.size() - 1};
  options.epsilon = n.real("epsilon", 1e-12);
  options.scale = args[1].type;
  if (args.size() > 2) options.bias = args[2].type;
  return n.graph().call_all(layer_norm(args[0].type, options), args);
}

/// Gives the normalised sum, its mean, its reciprocal deviation, and the sum.
std::vector<Value> skip_normalization(NodeImport& n, bool subtract_mean) {
  const size_t bias = subtract_mean ? 4 : 3;
  std::vector<Value> terms{n.input(0), n.input(1)};
  if (n.has_input(bias)) terms.push_back(n.input(bias));
  const Value sum = wide_sum(n.graph(), terms);
  std::vector<Value> args{sum, n.input(2)};
  if (subtract_mean && n.has_input(3)) args.push_back(n.input(3));
  const bool give_statistics = n.wants_output(1) || n.wants_output(2);
  std::vector<Value> results =
      normalize(n, args, {.subtract_mean = subtract_mean, .give_statistics = give_statistics});
  if (!give_statistics) {
    results.insert(results.end(), 2, sum);  // These outputs have no names.
  } else if (!subtract_mean) {
    results[1] = n.graph().call(full(results[1].type.shape, integer_constant(DType::f32, 0)), {});
  }
  results.push_back(convert(n.graph(), sum, n.type().dtype));
  return results;
}

std::vector<Value> simplified_normalization(NodeImport& n) {
  n.require_default("stash_type", 1);
  const std::vector<Value> results =
      n.run(layer_norm(n.type(), {.axes = axes_from(n.axis(-1), n.rank()),
                                  .epsilon = n.real("epsilon", 1e-5),
                                  .subtract_mean = false,
                                  .scale = n.type(1),
                                  .give_statistics = n.wants_output(1)}));
  if (!n.wants_output(1)) return results;
  return {results[0], convert(n.graph(), results[2], DType::f32)};
}

/// How many of each row of the mask are 1.
Value unmasked_lengths(NodeImport& n, size_t mask) {
  Emitter& graph = n.graph();
  if (!n.has_input(mask))
    return graph.call(full({n.shape()[0]}, integer_constant(DType::i32, 0)), {});
  const Value ones =
      apply(graph, "is_one", {n.shaped_input(mask, "the mask", n.shape())},
            [](const Index& x) { return cast(DType::i32, equal(x[0], like(x[0], 1))); });
  return reduce(graph, Reduction::sum, ones, {1}, false);
}

std::vector<Value> embed_normalization(NodeImport& n) {
  n.ignore("mask_index_type");  // It only guides shape inference.
  require_rank("input_ids", n.type(), 2);
  Emitter& graph = n.graph();
  std::vector<Value> terms{rows_at(graph, n.input(2), n.input(0)),
                           n.has_input(8) ? rows_at(graph, n.input(3), n.input(8))
                                          : rows_from(graph, n.input(3), 0, n.shape()[1])};
  if (n.has_input(1))
    terms.push_back(rows_at(graph, n.input(4), n.shaped_input(1, "segment_ids", n.shape())));
  const Value sum = wide_sum(graph, terms);
  return {normalize(n, {sum, n.input(5), n.input(6)}, {})[0], unmasked_lengths(n, 7),
          convert(graph, sum, n.type(2).dtype)};
}

/// `formula` of the input plus its bias, if it has one.
Value activate(NodeImport& n, const std::function<Expr(const Expr&)>& formula, bool takes_bias) {
  std::vector<Value> args{n.input()};
  if (takes_bias && n.has_input(1)) args.push_back(n.input(1));
  return apply(n.graph(), n.kernel_name(), args, [&](const Index& x) {
    return cast(x[0]->dtype, formula(x.size() > 1 ? widen(x[0]) + widen(x[1]) : widen(x[0])));
  });
}

/// `moves_batch` takes the first axis to be the rows, and those after it to be the batch.
Value factor(NodeImport& n, size_t input, bool moves_batch, bool transposes) {
  const size_t rank = n.shape(input).size();
  std::vector<size_t> order = axes_from(0, rank);
  if (moves_batch) {
    require_rank_at_least("a factor whose batch is transposed", n.type(input), 3);
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  }
  if (transposes && rank > 1) std::swap(order[rank - 2], order[rank - 1]);
  return permute(n.graph(), n.input(input), order);
}

Value fused_matmul(NodeImport& n) {
  const Value a = factor(n, 0, n.flag("transBatchA"), n.flag("transA"));
  const Value b = factor(n, 1, n.flag("transBatchB"), n.flag("transB"));
  const double alpha = n.real("alpha", 1);
  if (alpha == 1) return n.graph().call(matmul(a.type, b.type), {a, b});
  // A product of 16-bit floats may overflow before it is scaled.
  const Value wide = convert(n.graph(), a, working_type(a.type.dtype));
  return apply(n.graph(), "scale", {n.graph().call(matmul(wide.type, b.type), {wide, b})},
               [&](const Index& x) { return cast(a.type.dtype, x[0] * alpha); });
}

}  // namespace

void add_fused_operators(OperatorTable& table) {
  table["SimplifiedLayerNormalization"] = simplified_normalization;
  table["com.microsoft.SkipLayerNormalization"] = [](NodeImport& n) {
    return skip_normalization(n, true);
  };
  table["com.microsoft.SkipSimplifiedLayerNormalization"] = [](NodeImport& n) {
    return skip_normalization(n, false);
  };
  table["com.microsoft.EmbedLayerNormalization"] = embed_normalization;
  table["com.microsoft.Gelu"] = [](NodeImport& n) { return activate(n, gelu, false); };
  table["com.microsoft.BiasGelu"] = [](NodeImport& n) { return activate(n, gelu, true); };
  table["com.microsoft.FastGelu"] = [](NodeImport& n) { return activate(n, gelu_by_tanh, true); };
  table["com.microsoft.QuickGelu"] = [](NodeImport& n) {
    return activate(
        n, [&](const Expr& x) { return x * sigmoid(x * n.real("alpha", 1.702)); }, false);
  };
  table["com.microsoft.FusedMatMul"] = fused_matmul;
}

}  // namespace hone::onnx
