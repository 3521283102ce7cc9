#pragma once

#include <span>
#include <vector>

#include "compiler/backends/cpu/space/prices.h"
#include "compiler/backends/probes.h"

/// Measuring a core's prices with generated kernels, which any runner can time.
namespace hone::cpu {

/// Each is for one thread.
std::vector<Probe> price_probes(const Target& target);

/// `rates` has the work that each probe did in a second, in order. The prices are rounded to coarse
/// steps, so that noise seldom changes one.
NamedPrices prices_from(const Target& target, std::span<const double> rates);

}  // namespace hone::cpu
