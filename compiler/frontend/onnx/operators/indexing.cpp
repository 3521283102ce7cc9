#include "compiler/ops/indexing.h"

#include <algorithm>

#include "compiler/frontend/onnx/operators/encoded.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/unique.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Value gather(NodeImport& n) {
  const size_t axis = n.axis(0);
  if (const std::optional<Value> rows = gather_encoded(n, axis)) return *rows;
  const std::optional<int64_t> index = element_count(n.shape(1)) == 1 && is_integer(n.type(1).dtype)
                                           ? n.scalar(1).as_integer()
                                           : std::nullopt;
  if (!index) return n.run(take(n.type(0), n.type(1), axis))[0];
  // One known index, as in x[:, 0], is a slice: its access stays affine and unchecked.
  const Expr& extent = n.shape()[axis];
  const Expr position = *index < 0 ? extent + *index : *index;
  n.graph().require(in_range(position, extent),
                    fmt::format("the index {} is out of range", *index));
  const Shape shape =
      joined(joined(part(n.shape(), 0, axis), n.shape(1)), from(n.shape(), axis + 1));
  return n.graph().reshape(n.run(narrow(n.type(), axis, position, 1))[0], shape);
}

Combiner scatter_combiner(NodeImport& n) {
  return n.choice<Combiner>("reduction", {{"none", Combiner::replace},
                                          {"add", Combiner::sum},
                                          {"mul", Combiner::prod},
                                          {"min", Combiner::min},
                                          {"max", Combiner::max}});
}

std::vector<Value> one_hot_of(NodeImport& n) {
  const std::vector<Expr> values = n.graph().elements(n.input(2));
  if (values.size() != 2) throw InputError("'values' must have two elements");
  const size_t axis = normalize_axis(n.integer("axis", -1), n.rank() + 1);
  return n.run(one_hot(n.type(), cast(DType::i64, n.scalar(1)), axis, values[0], values[1]));
}

Value compress(NodeImport& n) {
  require_rank("the condition", n.type(1), 1);
  const Value x = n.has("axis") ? n.input() : flatten(n.graph(), n.input());
  const Value positions = nonzero_positions(n.graph(), n.input(1));
  return take(n.graph(), x, positions, n.has("axis") ? n.axis() : 0);
}

Value nonzero(NodeImport& n) {
  const Value positions = nonzero_positions(n.graph(), n.input());
  return n.graph().call(coordinates_of(positions.type, n.shape()), {positions});
}

std::vector<Value> unique(NodeImport& n) {
  Emitter& graph = n.graph();
  const Value x = n.has("axis") ? n.input() : flatten(graph, n.input());
  const size_t axis = n.has("axis") ? n.axis() : 0;
  const Shape& shape = x.type.shape;
  const Value matrix = graph.reshape(move_axis(graph, x, axis, 0),
                                     {shape[axis], element_count(without(shape, axis))});
  const auto [firsts, groups, counts] = distinct_rows(graph, matrix, n.flag("sorted", true));
  return {take(graph, x, firsts, axis), firsts, groups, counts};
}

std::vector<Value> top_k(NodeImport& n) {
  n.ignore("sorted");  // Sorted is one of the orders that `sorted=0` allows.
  const size_t axis = n.axis(-1);
  const Expr k = n.graph().size(n.opset() < 10 ? n.integer("k") : cast(DType::i64, n.scalar(1)));
  n.graph().require(less_equal(k, n.shape()[axis]), "TopK's k exceeds the extent of its axis");
  const bool largest = n.flag("largest", true);
  if (k == 1 && n.shape()[axis] != 0) {
    // As in a sort, NaN is above every number.
    const Ranking ranking{.best = largest ? Combiner::max : Combiner::min, .nan_wins = largest};
    const Rows rows(n.shape(), std::vector{axis}, true);
    const Value position = n.graph().call(arg_reduce(ranking, n.type(), rows), {n.input()});
    return {n.graph().call(gather_elements(n.type(), position.type, axis), {n.input(), position}),
            position};
  }
  const Shape shape = with(n.shape(), axis, k);
  return n.graph().add(Sort{axis, largest}, {n.input()},
                       {{n.type().dtype, shape}, {DType::i64, shape}});
}

std::vector<Value> suppress(NodeImport& n) {
  Emitter& graph = n.graph();
  require_rank("the boxes", n.type(0), 3);
  require_rank("the scores", n.type(1), 3);
  const Shape& s = n.shape(1);
  const auto setting = [&](size_t input, const Expr& fallback) {
    const bool is_given = n.has_input(input) && element_count(n.shape(input)) != 0;
    return graph.call(full({}, is_given ? cast(fallback->dtype, n.scalar(input)) : fallback), {});
  };
  const Shape box_shape = expect_shape("the boxes", n.type(0), {s[0], s[2], 4}).shape;
  return graph.add(NonMaxSuppression{n.flag("center_point_box")},
                   {convert(graph, graph.reshape(n.input(0), box_shape), DType::f32),
                    convert(graph, n.input(1), DType::f32), setting(2, 0),
                    setting(3, float_constant(DType::f32, 0)),
                    setting(4, identity_of(Combiner::max, DType::f32))},
                   {{DType::i64, {graph.new_size(), 3}}});
}

}  // namespace

void add_indexing_operators(OperatorTable& table) {
  table["Gather"] = gather;
  table["GatherElements"] = [](NodeImport& n) {
    return n.run(gather_elements(n.type(0), n.type(1), n.axis(0)));
  };
  table["GatherND"] = [](NodeImport& n) {
    const size_t batch_axes = normalize_axis(n.integer("batch_dims", 0), n.rank());
    return n.run(gather_nd(n.type(0), n.type(1), batch_axes));
  };
  table["Scatter"] = table["ScatterElements"] = [](NodeImport& n) {
    return n.run(scatter_elements(n.type(0), n.type(1), n.type(2), n.axis(0), scatter_combiner(n)));
  };
  table["ScatterND"] = [](NodeImport& n) {
    return n.run(scatter_nd(n.type(0), n.type(1), n.type(2), scatter_combiner(n)));
  };
  table["OneHot"] = one_hot_of;
  table["Compress"] = compress;
  table["NonZero"] = nonzero;
  table["Unique"] = unique;
  table["TopK"] = top_k;
  table["NonMaxSuppression"] = suppress;
}

}  // namespace hone::onnx
