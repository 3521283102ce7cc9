#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "rpc/messages.h"

namespace hone {

/// What outlasts a restart of the tracker.
struct SavedDevice {
  rpc::Device device;
  int64_t jobs = 0;
  int64_t failures = 0;
  int strikes = 0;
  bool drained = false;
  bool quarantined = false;
  bool left_in_good_standing = false;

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
  int runners = 0;  ///< Registered under the name now.
  rpc::Instant left_at;
  bool left_in_good_standing = false;  ///< It is then not listed, and soon forgotten.
  int64_t jobs = 0;
  int64_t failures = 0;
  int strikes = 0;  ///< Since its last success.
  rpc::Instant quarantined_until;
  bool drained = false;
};

}  // namespace hone
