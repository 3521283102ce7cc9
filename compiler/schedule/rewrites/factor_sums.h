#pragma once

#include <optional>

#include "compiler/kernel/kernel.h"

namespace hone {

/// Normalises a sum that a softmax weights after the sum, which saves attention a pass.
///
///     p[i, j] = e[i, j] * s[i];  y[i, d] = sum(p[i, r] * v[r, d])
///     ->  y[i, d] = sum(e[i, r] * v[r, d]) * s[i]
std::optional<Kernel> factor_sums(const Kernel& kernel);

}  // namespace hone
