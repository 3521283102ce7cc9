#pragma once

#include <filesystem>

#include "compiler/graph/graph.h"
#include "runtime/tensor.h"

namespace hone {

/// Reads an ONNX model. The parameters of "main" are the graph's inputs that have no initializer,
/// under their own names; symbolic dimensions keep theirs, made into identifiers. Throws
/// `InputError` for a file that is no model, and lists every unsupported operator at once.
Program import_onnx(const std::filesystem::path& path);

/// Reads a file that holds one `TensorProto`. Throws `InputError` for any other file.
Tensor read_onnx_tensor(const std::filesystem::path& path);

}  // namespace hone
