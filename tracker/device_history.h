#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rpc/messages.h"

namespace hone {

/// Where a peer speaks from, and with what right.
struct Origin {
  std::string address;
  std::string credential;  ///< The name of its grant; empty if it has the token.

  /// For a runner whose own name cannot be read.
  std::string name() const { return credential.empty() ? address : credential + "/" + address; }

  bool operator==(const Origin&) const = default;
};

/// What outlasts a restart of the tracker.
struct SavedDevice {
  rpc::Device device;
  int64_t jobs = 0;
  int64_t failures = 0;
  int strikes = 0;
  bool drained = false;
  bool quarantined = false;
  bool left_in_good_standing = false;
  Origin origin;
  uint32_t protocol = 0;
  std::optional<rpc::Instant> heard_at;  ///< Only of one that has no runner.

  bool operator==(const SavedDevice&) const = default;
};

std::string devices_text(const std::vector<SavedDevice>& devices);
/// Throws `InputError`.
std::vector<SavedDevice> parse_devices(const std::string& text);

/// What the tracker remembers of a device, under its name, across restarts of its runner.
struct DeviceHistory {
  static constexpr int strikes_for_quarantine = 3;
  static constexpr std::chrono::minutes quarantine{10};

  SavedDevice saved(rpc::Instant now) const;
  /// A quarantine starts afresh.
  static DeviceHistory restored(const SavedDevice& saved, rpc::Instant now);

  bool is_quarantined(rpc::Instant now) const { return now < quarantined_until; }

  /// Whether the runner that was last heard under this name speaks another protocol.
  bool is_incompatible() const;

  void note_success() {
    ++jobs;
    strikes = 0;
  }

  /// For a job that failed here and then succeeded elsewhere. Returns whether that quarantines the
  /// device. After a quarantine, one more strike brings the next.
  bool strike(rpc::Instant now) {
    if (++strikes < strikes_for_quarantine) return false;
    quarantined_until = now + quarantine;
    return true;
  }

  void resume() {
    drained = false;
    strikes = 0;
    quarantined_until = {};
  }

  rpc::Device device;
  Origin origin;
  uint32_t protocol = 0;  ///< That its runner spoke, or 0 if that is unknown.
  /// Registered under the name now, the earliest first. One that restarts is there twice for a
  /// while.
  std::vector<rpc::Peer> runners;
  std::optional<rpc::Instant> heard_at;  ///< When its last runner, which has gone, last spoke.
  rpc::Instant left_at;
  bool left_in_good_standing = false;  ///< It is then not listed, and soon forgotten.
  int64_t jobs = 0;
  int64_t failures = 0;
  rpc::Clock::duration busy{};  ///< Since the tracker started.
  int strikes = 0;              ///< Since its last success.
  rpc::Instant quarantined_until;
  bool drained = false;
};

}  // namespace hone
