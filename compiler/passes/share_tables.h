#pragma once

#include <cstdint>

#include "compiler/graph/graph.h"

namespace hone {

/// Makes a gather read its table in panels of `lanes` rows, if a product of symbolic size has the
/// same weights, as with tied embeddings. That product packs them in just this way, and a module
/// stores equal weights once.
///
///     y[i, d] = w[id[i], d]
///       ->  p[n, d, l] = w[16 * n + l, d];  y[i, d] = p[id[i] / 16, d, id[i] % 16]
///
/// It must follow fusion.
Function share_tables(const Function& function, int64_t lanes);

}  // namespace hone
