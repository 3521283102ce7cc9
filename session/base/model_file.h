#pragma once

#include <filesystem>

#include "runtime/base/file.h"

namespace hone {

/// Whether the name is that of a model to compile, as opposed to a compiled module.
inline bool is_model_file(const std::filesystem::path& path) {
  return has_extension(path, ".onnx") || has_extension(path, ".hone");
}

}  // namespace hone
