#pragma once

#include <string>

#include "tracker/fleet_status.h"

namespace hone::web {

/// In Prometheus's text format, version 0.0.4. docs/fleet.md lists the metrics.
std::string metrics_text(const FleetStatus& status);

}  // namespace hone::web
