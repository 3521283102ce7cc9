#include "compiler/frontend/onnx/operators/heads.h"

#include "compiler/ops/composite.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "runtime/base/error.h"

namespace hone::onnx {

using namespace ops;  // NOLINT(google-build-using-namespace)

int64_t head_count(NodeImport& n, const std::string& attribute) {
  const int64_t heads = n.integer(attribute);
  if (heads < 1 || heads > INT32_MAX) throw InputError("{} cannot be {}", attribute, heads);
  return heads;
}

Value split_heads(Emitter& graph, const Value& x, const Expr& heads) {
  require_rank("each input", x.type, 3);
  const Shape& s = x.type.shape;
  return graph.reshape(x, {s[0], s[1], heads, s[2] / heads});
}

Value heads_first(Emitter& graph, const Value& x, const Expr& heads) {
  return permute(graph, split_heads(graph, x, heads), {0, 2, 1, 3});
}

Value merge_heads(Emitter& graph, const Value& x) {
  const Shape& s = x.type.shape;
  return shuffle_axes(graph, x, s, {0, 2, 1, 3}, {s[0], s[2], s[1] * s[3]});
}

Value after_past(Emitter& graph, const std::optional<Value>& past, const Value& rows) {
  if (!past) return rows;
  const size_t rank = rows.type.shape.size();
  require_rank("the past", past->type, rank);
  return concatenate(graph, {*past, rows}, rank - 2);
}

Value rows_at(Emitter& graph, const Value& table, const Value& positions) {
  require_rank("each table", table.type, 2);
  return graph.call(take(table.type, positions.type, 0), {table, positions});
}

Value rows_from(Emitter& graph, const Value& table, const Expr& first, const Expr& count) {
  require_rank("each table", table.type, 2);
  const Shape& shape = table.type.shape;
  graph.require(less_equal(0, first) & less_equal(first + count, shape[0]),
                fmt::format("the sequence goes beyond the model's table of positions, which is {}",
                            describe(shape)));
  return graph.call(narrow(table.type, 0, first, count), {table});
}

std::optional<double> score_scale(NodeImport& n) {
  const double scale = n.real("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

}  // namespace hone::onnx
