#pragma once

#include <stop_token>
#include <vector>

#include "session/regions/alternatives.h"
#include "session/regions/variant_bench.h"

namespace hone {

/// Times each alternative's kernels against those that they replace, in their places in the model.
/// A group of alternatives shares one module. `regions` gains each outcome, and the clear winners
/// that do not overlap a better one. Once `stop` is requested, it decides among those it has timed.
void compare_alternatives(VariantBench& bench, const std::vector<std::vector<Alternative>>& groups,
                          StoredRegions& regions, const std::stop_token& stop);

}  // namespace hone
