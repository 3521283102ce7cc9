#pragma once

#include <optional>
#include <vector>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/ops/emitter.h"

namespace hone::onnx {

/// Rewrites a node of an opset below 7, and its inputs, to what means the same in opset 7.
///
///     Add <broadcast=1, axis=1> (x[2, 3, 4], b[3])  ->  Add(x[2, 3, 4], b[3, 1])
void upgrade_old_node(int64_t opset, Node& node, std::vector<std::optional<Value>>& inputs,
                      ops::Emitter& graph);

}  // namespace hone::onnx
