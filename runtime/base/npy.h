#pragma once

#include <filesystem>
#include <string_view>

#include "runtime/base/tensor.h"

namespace hone {

/// Reads a NumPy array of numbers or booleans, in either order and either byte order.
/// Throws `InputError`.
Tensor read_npy(const std::filesystem::path& path);

/// The same, from the bytes of such a file.
Tensor parse_npy(std::string_view bytes);

/// NumPy has no `bf16`, so those are written as `f32`, which holds them exactly.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace hone
