#pragma once

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/graph/graph.h"

namespace hone::onnx {

/// `import_onnx`, for a model that has been read. Functions are inlined.
Program import_model(Model model);

/// What Hone can do with each node of a model's graph.
struct Survey {
  /// False for one that is refused or reads what has no known type. Also for a random one, since
  /// another engine that runs the model has its own seed.
  std::vector<bool> is_compiled;
  /// Of the inputs and the nodes' results that are plain tensors of a known rank. Namesakes are one
  /// size here.
  std::map<std::string, TensorType> types;
};

Survey survey_model(const Model& model);

}  // namespace hone::onnx
