#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "tracker/fleet_status.h"

namespace hone {

/// The list that `hone devices` and the status page show. A runner's target that cannot be read
/// is "unknown". With `has_details`, each device also has its whole target, or null.
nlohmann::ordered_json devices_json(std::span<const rpc::DeviceStatus> devices, bool has_details);

/// For the status page.
std::string status_json(const FleetStatus& status);

}  // namespace hone
