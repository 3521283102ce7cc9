#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "rpc/messages.h"

namespace hone {

/// What an operator sees of a tracker at one moment.
struct FleetStatus {
  rpc::Duration uptime{};
  std::vector<rpc::DeviceStatus> devices;  ///< In order of key, then of name.
  std::map<std::string, int64_t> queued;   ///< The jobs that wait, by their pool's key.
  int64_t clients = 0;
  /// The jobs that have ended since the start, by `rpc::Outcome`.
  std::array<int64_t, static_cast<size_t>(rpc::Outcome::MAX) + 1> finished{};
  int64_t refusals = 0;  ///< Of handshakes and of messages, since the start.
};

}  // namespace hone
