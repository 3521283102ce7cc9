#include "compiler/frontend/onnx/optional_inputs.h"

#include <map>
#include <utility>

namespace hone::onnx {
namespace {

/// From this version on, an input with an initializer is one that the caller may give.
constexpr int64_t first_with_optional_inputs = 4;

/// Settings and initial states are smaller than this, and the weights of most models larger.
constexpr size_t least_weight_bytes = 1 << 20;

using Tensors = std::map<std::string, Tensor>;

bool lists_its_weights(const Graph& graph, const Tensors& tensors) {
  size_t all = 0;
  size_t listed = 0;
  for (const auto& [name, tensor] : tensors) all += tensor.bytes().size();
  for (const GraphInput& input : graph.inputs) {
    if (tensors.contains(input.name)) listed += tensors.at(input.name).bytes().size();
  }
  return listed >= least_weight_bytes && listed > all / 2;
}

}  // namespace

void choose_optional_inputs(Model& model, const IsGiven& is_given) {
  Tensors tensors;
  for (const auto& [name, value] : model.graph.initializers) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) tensors.emplace(name, *tensor);
  }
  const bool are_settings =
      model.ir_version >= first_with_optional_inputs && !lists_its_weights(model.graph, tensors);
  for (GraphInput& input : std::exchange(model.graph.inputs, {})) {
    if (input.has_initializer) {
      const bool stays = are_settings || (is_given && is_given(input.name));
      if (!stays || !tensors.contains(input.name)) continue;
      const Tensor& value = tensors.at(input.name);
      if (std::holds_alternative<Unsupported>(input.type))
        input.type = InputType{value.dtype(), {value.shape().begin(), value.shape().end()}};
    }
    model.graph.inputs.push_back(std::move(input));
  }
}

}  // namespace hone::onnx
