#pragma once

#include <memory>
#include <string>

#include "rpc/client.h"
#include "runtime/base/error.h"
#include "session/remote/fleet_request.h"

/// Reaching a tracker and its pools.
namespace hone {

/// Runners with the same text build the same code.
std::string compiler_identity();

/// Throws `InputError` if the request names no tracker, or the token cannot be read.
std::unique_ptr<rpc::Client> connect(const FleetRequest& request);

/// A stop was requested before the tracker had answered.
class Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted while waiting for the tracker") {}
};

/// Throws `Interrupted`.
std::vector<rpc::DeviceStatus> ask_for_devices(rpc::Client& client, const std::stop_token& stop);

/// Says that none of the tracker's `devices` has the request's key, and which keys they have.
InputError unknown_key(const FleetRequest& request, const std::vector<rpc::DeviceStatus>& devices);

/// Whether a device under `key` would take a job.
bool is_served(rpc::Client& client, const std::string& key);

/// The largest group of like devices under the request's key, or of two as large, the one that has
/// done more jobs. Groups that fit the request come first. The user is told of any others.
/// Throws `InputError`, listing the keys, if there is none.
rpc::PoolId find_pool(rpc::Client& client, const FleetRequest& request,
                      const std::stop_token& stop = {});

/// Returns once a device serves the request's key, which for a batch system's runners may be hours
/// away. After `patience` it throws as `find_pool` does.
void await_runners(rpc::Client& client, const FleetRequest& request, rpc::Duration patience,
                   const std::stop_token& stop);

}  // namespace hone
