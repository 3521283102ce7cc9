#pragma once

#include "compiler/frontend/onnx/operators/node_import.h"

namespace hone::onnx {

/// One tensor with a row for each of the sequence's, which must have one shape.
Value stacked(ops::Emitter& graph, const Sequence& sequence);

}  // namespace hone::onnx
