#include "compiler/frontend/onnx/unrounded.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "compiler/frontend/onnx/file/order.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"

namespace hone::onnx {
namespace {

constexpr auto arithmetic = std::to_array<std::string_view>({
    // clang-format off
    "Add", "AveragePool", "Div", "Erf", "Exp", "GlobalAveragePool", "Log", "LogSoftmax", "Mean",
    "Mul", "Neg", "Pow", "Reciprocal", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp",
    "ReduceMean", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Relu", "Sigmoid", "Softmax",
    "Sqrt", "Sub", "Sum", "Tanh", "Where",
    // clang-format on
});

/// These round nothing, so they work in `f32` only to hand on what arithmetic gave them.
constexpr auto carriers = std::to_array<std::string_view>(
    {"Abs", "Clip", "Concat", "Expand", "Flatten", "Identity", "Max", "Min", "ReduceMax",
     "ReduceMin", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"});

/// These take operands of mixed widths, and give the first one's.
constexpr auto products = std::to_array<std::string_view>({"Conv", "Gemm", "MatMul"});

/// These hand an operand's elements on as they are, but for the sign.
constexpr auto choices = std::to_array<std::string_view>({"Neg", "Relu", "Where"});

constexpr auto shape_readers = std::to_array<std::string_view>({"Shape", "Size"});

bool is_among(const auto& names, const std::string& op) {
  return std::ranges::count(names, op) != 0;
}

bool needs_rounded(const std::string& op, size_t input) {
  if (op == "Pow") return input != 0;  // An exponent's type need not be the base's.
  return !is_among(arithmetic, op) && !is_among(carriers, op) && !is_among(products, op) &&
         !is_among(shape_readers, op);
}

}  // namespace

std::map<std::string, Rounding> find_roundings(const Graph& graph, bool is_model) {
  std::map<std::string, Rounding> roundings;
  for (const std::string& output : graph.outputs)
    roundings[output] = is_model ? Rounding::in_range : Rounding::full;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    Rounding handed_on = Rounding::none;
    for (const std::string& output : node->outputs) {
      const Rounding own = roundings.emplace(output, Rounding::none).first->second;
      if (is_among(choices, node->op) || is_among(carriers, node->op)) handed_on = own;
    }
    for (const std::string& name : captures_of(*node)) roundings[name] = Rounding::full;
    for (size_t n = 0; n < node->inputs.size(); ++n) {
      Rounding& rounding = roundings[node->inputs[n]];
      rounding = needs_rounded(node->op, n) ? Rounding::full : std::max(rounding, handed_on);
    }
  }
  return roundings;
}

std::optional<DType> UnroundedValues::widen(const std::string& op,
                                            std::vector<std::optional<Value>>& inputs) {
  const bool is_product = is_among(products, op);
  const size_t first = op == "Where" ? 1 : 0;
  const auto is_unrounded = [&](const std::optional<Value>& input) {
    return input && unrounded_.contains(input->name);
  };
  const bool widens = is_product || is_among(arithmetic, op) ||
                      (is_among(carriers, op) && std::ranges::any_of(inputs, is_unrounded));
  if (!widens || inputs.size() <= first) return std::nullopt;
  const DType dtype = inputs[first].value_or(Value{.type = {DType::f32}}).type.dtype;
  if (ops::working_type(dtype) == dtype) return std::nullopt;
  for (size_t n = first; n < inputs.size(); ++n) {
    std::optional<Value>& input = inputs[n];
    if (!input || input->type.dtype != dtype) continue;
    if (const auto found = unrounded_.find(input->name); found != unrounded_.end()) {
      input = found->second;
    } else if (!is_product || n == 0) {
      input = ops::convert(graph_, *input, DType::f32);
    }
  }
  return dtype;
}

Value UnroundedValues::narrow(const Value& result, DType dtype, Rounding rounding) {
  if (rounding != Rounding::in_range) graph_.declare(result, dtype);
  Value rounded = ops::convert(graph_, result, dtype);
  if (rounding == Rounding::none) unrounded_.emplace(rounded.name, result);
  if (rounding == Rounding::in_range) {
    const auto unless_overflowed = [&](const std::vector<Expr>& x) {
      const Expr nearest = ops::widen(cast(dtype, x[0]));
      return select(ops::is_finite(nearest), nearest, x[0]);
    };
    const Value in_range = ops::apply(graph_, "round", {result}, unless_overflowed);
    graph_.declare(in_range, dtype);
    unrounded_.emplace(rounded.name, in_range);
  }
  return rounded;
}

}  // namespace hone::onnx
