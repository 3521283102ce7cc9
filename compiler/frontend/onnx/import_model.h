#pragma once

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/graph/graph.h"

namespace hone::onnx {

/// `import_onnx`, for a model that has been read. Functions are inlined.
Program import_model(Model model);

}  // namespace hone::onnx
