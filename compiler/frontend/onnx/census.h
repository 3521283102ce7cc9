#pragma once

#include <string>

#include "compiler/frontend/onnx/file/model.h"

namespace hone::onnx {

/// "node 'conv1'". A node without a name goes by that of its first output.
std::string label_of(const Node& node);

/// A line for each operator that Hone lacks, with the count of its nodes, wherever they lie.
/// Throws `InputError` for a model whose functions cannot be inlined within the limits.
std::string list_missing_operators(const Model& model);

}  // namespace hone::onnx
