#pragma once

#include <optional>

#include "compiler/kernel/kernel.h"

namespace hone {

/// Joins neighbouring axes that every access keeps together, since longer axes have fewer tails.
///
///     y[h < 7, w < 7, k] = sum(x[h, w, c] * m[k, c])  ->  y[h < 49, k] = sum(x[h, c] * m[k, c])
std::optional<Kernel> merge_axes(const Kernel& kernel);

}  // namespace hone
