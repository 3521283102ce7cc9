#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/operators/node_import.h"

namespace hone::onnx {

using GateFunction = std::function<Expr(const Expr&)>;

/// The activations of a recurrent layer, those of each direction in turn. `usual` names one
/// direction's defaults.
std::vector<GateFunction> gate_functions(NodeImport& n, const std::vector<std::string>& usual,
                                         int64_t directions);

}  // namespace hone::onnx
