#include "compiler/frontend/onnx/unrounded.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"

namespace hone::onnx {
namespace {

constexpr auto arithmetic = std::to_array<std::string_view>(
    {"Add", "Div", "Erf", "Exp", "Log", "LogSoftmax", "Mul", "Neg", "Pow", "Reciprocal",
     "ReduceMean", "ReduceSum", "Relu", "Sigmoid", "Softmax", "Sqrt", "Sub", "Tanh", "Where"});

/// These take operands of mixed widths, and give the first one's.
constexpr auto products = std::to_array<std::string_view>({"Conv", "Gemm", "MatMul"});

}  // namespace

std::optional<DType> UnroundedValues::widen(const std::string& op,
                                            std::vector<std::optional<Value>>& inputs) {
  const bool is_product = std::ranges::count(products, op) != 0;
  const size_t first = op == "Where" ? 1 : 0;
  if ((!is_product && std::ranges::count(arithmetic, op) == 0) || inputs.size() <= first)
    return std::nullopt;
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

Value UnroundedValues::round(const Value& result, DType dtype) {
  Value rounded = ops::convert(graph_, result, dtype);
  unrounded_.emplace(rounded.name, result);
  return rounded;
}

}  // namespace hone::onnx
