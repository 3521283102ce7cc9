#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/target/target.h"
#include "session/remote/fleet_request.h"

namespace hone {

/// A target as users name one.
struct TargetRequest {
  /// "cpu" or nothing, "cuda[:N]" or "opencl[:N]" for this machine; a key that the database
  /// remembers; a file saved from `hone target --json`; or "TRIPLE:CPU". The last three take
  /// nothing from this machine.
  std::string name;
  int threads = 0;                 ///< 0 leaves the target's own.
  std::filesystem::path database;  ///< Empty for the user's default one.
  FleetRequest fleet;  ///< With a key and no name, the target is the one that its pool reports.
};

/// Throws `InputError`.
Target resolve_target(const TargetRequest& request);

/// The same, but a child process asks the driver of this machine's GPU. So workers that this
/// process forks later can still use it.
Target resolve_target_apart(const TargetRequest& request);

/// Brings up to date what the database remembers of the pool that the request names, if any. It
/// does nothing unless `can_sync`.
void learn_pool(const TargetRequest& request);

/// 0 leaves the target's own. Throws `InputError` for a GPU.
Target with_threads(Target target, int threads);

/// The devices to tune for the request on. It loads no driver of this machine's GPU, unless the
/// request also has a key.
FleetRequest devices_for(const TargetRequest& request);

/// Whether the request stands for this machine or a pool, and not for a file or a description.
bool names_devices(const TargetRequest& request);

/// The devices that the request's name stands for, if any could run a trial now: the CPU or a GPU
/// of this machine, or a pool that is served. A file or a description stands for none.
std::optional<FleetRequest> devices_named_by(const TargetRequest& request);

}  // namespace hone
