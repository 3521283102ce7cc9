#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ops/emitter.h"

namespace hone::onnx {

/// Lets arithmetic on 16-bit floats pass its `f32` results on to more arithmetic, unrounded, so
/// that a norm or a softmax that is spelled out in nodes neither overflows nor cancels to 0. Every
/// other reader gets the rounded value, and weights stay 16 bits wide.
class UnroundedValues {
 public:
  explicit UnroundedValues(ops::Emitter& graph) : graph_(graph) {}

  /// If `op` is such arithmetic, widens `inputs`, and gives the type that its result should have.
  std::optional<DType> widen(const std::string& op, std::vector<std::optional<Value>>& inputs);

  /// The result of a node whose inputs were widened, as `dtype`.
  Value round(const Value& result, DType dtype);

 private:
  ops::Emitter& graph_;
  std::map<std::string, Value> unrounded_;  ///< By the rounded value's name.
};

}  // namespace hone::onnx
