#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "runtime/target/target.h"

namespace hone {

/// A tracker and one of its pools, as users name them.
struct FleetRequest {
  std::string tracker;               ///< HOST:PORT, or empty for none.
  std::string key;                   ///< Empty for this machine.
  std::filesystem::path token_file;  ///< Empty for the user's default one.
  int priority = 0;                  ///< Jobs of a higher priority go first.
  /// Is told what the user should know, such as that the tracker is lost. It may be empty.
  std::function<void(const std::string&)> notify;
  std::string device = "cpu";  ///< Without a key, which of this machine's: "cuda", say.
  std::stop_token stop;        ///< Makes remote calls and syncing throw.

  // What is to be timed or run. Of unlike devices under one key, those that fit it are chosen.
  std::optional<Target> target;  ///< Nothing for the devices' own.
  int threads = 0;               ///< Likewise 0.
};

}  // namespace hone
