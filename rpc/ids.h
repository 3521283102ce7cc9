#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace hone::rpc {

/// Each client and runner gets a new one when it starts. It is never 0.
using Peer = uint64_t;

struct JobId {
  Peer client = 0;
  uint64_t number = 0;

  auto operator<=>(const JobId&) const = default;
};

/// Devices are interchangeable if they have the same key and the same target.
struct PoolId {
  std::string key;
  std::string target;  ///< As JSON.

  auto operator<=>(const PoolId&) const = default;
};

/// The pool that a device serves, or that a job or a client asks for.
PoolId pool_of(const auto& message) { return {message.key, message.target}; }

}  // namespace hone::rpc
