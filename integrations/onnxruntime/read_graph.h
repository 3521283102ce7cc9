#pragma once

#include <onnxruntime_cxx_api.h>

#include "compiler/frontend/onnx/file/model.h"

namespace hone::ort {

/// The graph as the importer takes it, with its nodes in the order of `GetNodes`. Initializers are
/// not copied, so the result must not outlive the graph.
onnx::Model read_graph(const Ort::ConstGraph& graph);

/// The elements of its initializers, but for those of its branches and bodies.
std::vector<Tensor*> weights_of(onnx::Graph& graph);

}  // namespace hone::ort
