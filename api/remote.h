#pragma once

#include <memory>
#include <string>

#include "api/fleet_request.h"
#include "rpc/client.h"

/// Reaching a tracker and its pools.
namespace hone {

/// Runners with the same text build the same code.
std::string compiler_identity();

/// Throws `InputError` if the request names no tracker, or the token cannot be read.
std::unique_ptr<rpc::Client> connect(const FleetRequest& request);

/// Whether a device under `key` would take a job.
bool is_served(rpc::Client& client, const std::string& key);

/// The largest group of like devices under the request's key, or of two as large, the one that has
/// done more jobs. The user is told of any others.
/// Throws `InputError`, listing the keys, if there is none.
rpc::PoolId find_pool(rpc::Client& client, const FleetRequest& request);

/// If the request names a tracker, makes its database and the one at `database` hold the same
/// results, and remembers the target of the key's pool.
void share_results(const std::filesystem::path& database, const FleetRequest& request);

}  // namespace hone
