#pragma once

#include "compiler/frontend/onnx/operators/node_import.h"
#include "compiler/ops/convolution.h"

namespace hone::onnx {

/// The attributes that Conv shares with its quantised forms.
ops::Convolution convolution_of(NodeImport& n, const TensorType& x, const TensorType& w);

/// What AveragePool would give if `x` were the node's first input, which has its shape.
Value average_pool_of(NodeImport& n, const Value& x);

}  // namespace hone::onnx
