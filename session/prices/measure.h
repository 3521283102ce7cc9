#pragma once

#include <optional>
#include <span>

#include "compiler/backends/cpu/space/prices.h"
#include "session/remote/fleet_request.h"

namespace hone {

/// Times the CPU's probes, on the pool if `fleet` has a key and otherwise here. It takes about a
/// second. Throws `Error` if the device cannot run them, or is too busy for them to agree.
NamedPrices measure_prices(const Target& target, const FleetRequest& fleet);

/// The time that a probe takes when nothing disturbs it, if its rounds show one: the least that a
/// quarter of them come near.
std::optional<double> undisturbed_time(std::span<const double> rounds);

}  // namespace hone
