#pragma once

#include <optional>

#include "compiler/kernel/kernel.h"

namespace hone {

/// Cuts each long reduction that has few results into parts that threads can divide.
///
///     y = sum(x[r] for r < 16384)
///     ->  p[part < 16] = sum(x[1024 * part + r] for r < 1024);  y = sum(p[part] for part < 16)
std::optional<Kernel> split_reductions(const Kernel& kernel);

}  // namespace hone
