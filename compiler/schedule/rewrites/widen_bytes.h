#pragma once

#include <optional>

#include "compiler/kernel/kernel.h"

namespace hone {

/// Gives each matrix product of bytes copies of its factors in `i16`. An element is then widened
/// once, and not in each register tile that reads it.
///
///     sum(i32(x[i, r]) * i32(w[r, j]))
///     ->  x_wide[i, r] = i16(x[i, r]);  w_wide[r, j] = i16(w[r, j])
///         sum(i32(x_wide[i, r]) * i32(w_wide[r, j]))
std::optional<Kernel> widen_bytes(const Kernel& kernel);

}  // namespace hone
