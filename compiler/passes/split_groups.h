#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Splits an axis whose points share a factor of a product in groups, as query heads share their
/// keys. The factor is then read affinely, and a tile over a group loads it once.
///
///     y[h < 9, j] = sum(q[h, r] * k[h / 3, j, r])
///       ->  y[h < 3, g < 3, j] = sum(q[3 * h + g, r] * k[h, j, r])
///
/// The stages before and after it are split alike, and results are reshaped to what they were.
Function split_groups(const Function& function);

}  // namespace hone
