#pragma once

#include <cstdint>

#include "compiler/graph/graph.h"

namespace hone {

/// Makes one product of those that multiply the same tensor by different weights, as attention's
/// queries, keys and values do. Their columns lie side by side, and each reader indexes its own.
///
///     q = matmul(x, a) + b;  k = matmul(x, c)  ->  qk = matmul(x, concat(a, c)) + concat(b, 0)
///
/// Weights are joined when compiling, and encoded ones stay so. Epilogues may differ in their
/// constants, and in adding or multiplying by one. Each part is a multiple of `alignment` bytes
/// wide.
///
/// It must follow fusion, since a reader may get the same argument twice. What it leaves unused
/// stays.
Function merge_products(const Function& function, int64_t alignment);

}  // namespace hone
