#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/ops/emitter.h"

namespace hone::onnx {

/// How arithmetic's `f32` result is rounded when its tensor is one of 16-bit floats. All the nodes
/// that read the tensor see the same value.
enum class Rounding : uint8_t {
  none,      ///< Only more arithmetic reads it.
  in_range,  ///< It is also the model's output. A value too large for that stays as it is.
  full,      ///< Another kind of node reads it.
};

/// For each result of the graph's nodes. `is_model` says whether its outputs are the model's.
std::map<std::string, Rounding> find_roundings(const Graph& graph, bool is_model);

/// Lets arithmetic on 16-bit floats pass its `f32` results on to more arithmetic, unrounded, so
/// that a norm or a softmax that is spelled out in nodes neither overflows nor cancels to 0.
/// Weights stay 16 bits wide. What later nodes read has its `Value::declared` set.
class UnroundedValues {
 public:
  explicit UnroundedValues(ops::Emitter& graph) : graph_(graph) {}

  /// If `op` is such arithmetic, widens `inputs`, and gives the type that its result should have.
  std::optional<DType> widen(const std::string& op, std::vector<std::optional<Value>>& inputs);

  /// The result of a node whose inputs were widened, as `dtype`.
  Value narrow(const Value& result, DType dtype, Rounding rounding);

 private:
  ops::Emitter& graph_;
  std::map<std::string, Value> unrounded_;  ///< By the rounded value's name.
};

}  // namespace hone::onnx
