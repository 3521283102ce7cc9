#pragma once

#include <filesystem>

#include "runtime/base/file.h"

namespace hone {

inline bool is_problem_file(const std::filesystem::path& path) {
  return has_extension(path, ".toml");
}

/// Whether the name is that of a model or a problem to compile, as opposed to a compiled module.
inline bool is_model_file(const std::filesystem::path& path) {
  return has_extension(path, ".onnx") || has_extension(path, ".hone") || is_problem_file(path);
}

}  // namespace hone
