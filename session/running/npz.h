#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "runtime/base/tensor.h"

namespace hone {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// The arrays that NumPy's `savez` or `savez_compressed` wrote, in order. Throws `InputError`.
NamedTensors read_npz(const std::filesystem::path& path);

}  // namespace hone
