#pragma once

#include <filesystem>

#include "runtime/base/tensor.h"

namespace hone {

/// Reads a file that holds one `TensorProto`. Throws `InputError` for any other file.
Tensor read_onnx_tensor(const std::filesystem::path& path);

}  // namespace hone
