#pragma once

#include <cstdint>

#include "runtime/tensor.h"

namespace hone {

/// Draws every element uniformly from `low` to `high`; for integers, both are included. The same
/// seed gives the same elements.
void fill_uniform(const Tensor& tensor, double low, double high, uint64_t seed);

}  // namespace hone
