#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/base/dtype.h"

namespace hone::library {

/// From an object's debug information: for each parameter of the function that `variable` points
/// to, the type of the numbers behind it. Pointers, rows, vectors and structures of one type are
/// looked through. A parameter with no one such type has none, and integers come as signed.
std::vector<std::optional<DType>> parameter_types(std::string_view object,
                                                  std::string_view variable);

}  // namespace hone::library
