#pragma once

#include "rpc/messages.h"
#include "session/remote/fleet_request.h"

/// Timings are filed under a target, so only devices that are that target may make them.
namespace hone {

/// Whether the device is the request's target, and has its threads.
bool fits(const rpc::Device& device, const FleetRequest& request);

/// What the request asks for: its own target, or else the device's with its threads. Throws
/// `InputError` unless the device fits.
Target target_to_time(const rpc::Device& device, const FleetRequest& request);

}  // namespace hone
