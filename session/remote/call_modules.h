#pragma once

#include <vector>

#include "rpc/module_jobs.h"
#include "session/remote/fleet_request.h"

/// Running and timing whole modules on a device.
namespace hone {

/// All the calls go to one device. Throws `InputError` if it refuses them, and otherwise `Error`.
std::vector<rpc::CallResult> call_remotely(const rpc::ModuleJob& job, const FleetRequest& fleet);

/// On the pool if the request has a key, and otherwise in this process.
std::vector<rpc::CallResult> call_modules(const rpc::ModuleJob& job, const FleetRequest& fleet);

}  // namespace hone
