#pragma once

#include <filesystem>
#include <string>

#include "api/fleet_request.h"
#include "runtime/target.h"

namespace hone {

/// A target as users name one.
struct TargetRequest {
  /// "cpu" or nothing for this machine; a key that the database remembers; a file saved from
  /// `hone target --json`; or "TRIPLE:CPU". Only the first takes anything from this machine.
  std::string name;
  int threads = 0;                 ///< 0 leaves the target's own.
  std::filesystem::path database;  ///< Empty for the user's default one.
  FleetRequest fleet;  ///< With a key and no name, the target is the one that its pool reports.
};

/// Throws `InputError`.
Target resolve_target(const TargetRequest& request);

}  // namespace hone
