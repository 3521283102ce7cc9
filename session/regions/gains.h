#pragma once

#include <stop_token>
#include <vector>

#include "session/regions/variant_bench.h"

namespace hone {

/// Times the model's products in `f32`, and in each alternative that `allowed` permits, with its
/// other regions as `chosen`. It gives those that gain, with the layers of one kernel side by side.
std::vector<NarrowLayer> measure_gains(VariantBench& bench, Chosen chosen, AllowedPrecision allowed,
                                       const std::stop_token& stop);

}  // namespace hone
