#include "tracker/device_history.h"

#include <nlohmann/json.hpp>

#include "rpc/wire.h"
#include "runtime/base/error.h"
#include "runtime/base/json.h"

namespace hone {

namespace rpc::wire {

/// Each field with its path in the JSON that databases hold.
static void for_each_field(auto& device, const auto& visit) {
  visit("/pool/key"_json_pointer, device.key);
  visit("/pool/target"_json_pointer, device.target);
  visit("/name"_json_pointer, device.name);
  visit("/cores"_json_pointer, device.cores);
  visit("/compiler"_json_pointer, device.compiler);
  visit("/memory_bytes"_json_pointer, device.memory_bytes);
  visit("/machine"_json_pointer, device.machine);
  visit("/most_threads"_json_pointer, device.most_threads);
  visit("/instance"_json_pointer, device.instance);
}

static void to_json(nlohmann::json& json, const DeviceT& device) {
  for_each_field(device, [&](const auto& path, const auto& value) { json[path] = value; });
  if (!device.version.empty()) json["version"] = device.version;
}

static void from_json(const nlohmann::json& json, DeviceT& device) {
  for_each_field(device, [&](const auto& path, auto& value) { json.at(path).get_to(value); });
  device.version = json.value("version", "");
}

}  // namespace rpc::wire

namespace {

/// Where the steady clock's zero lies on the calendar's clock, which alone outlasts a reboot.
std::chrono::nanoseconds steady_epoch() {
  return std::chrono::system_clock::now().time_since_epoch() - rpc::Clock::now().time_since_epoch();
}

void for_each_required(auto& saved, const auto& visit) {
  visit("device", saved.device);
  visit("jobs", saved.jobs);
  visit("failures", saved.failures);
  visit("strikes", saved.strikes);
  visit("drained", saved.drained);
  visit("quarantined", saved.quarantined);
  visit("left_in_good_standing", saved.left_in_good_standing);
}

}  // namespace

// What is not known of a runner is left out.

static void to_json(nlohmann::json& json, const SavedDevice& saved) {
  for_each_required(saved, [&](const char* name, const auto& value) { json[name] = value; });
  if (!saved.origin.address.empty()) json["address"] = saved.origin.address;
  if (!saved.origin.credential.empty()) json["credential"] = saved.origin.credential;
  if (saved.protocol != 0) json["protocol"] = saved.protocol;
  if (saved.heard_at) {
    const auto since_1970 = saved.heard_at->time_since_epoch() + steady_epoch();
    json["heard_at"] = std::chrono::round<std::chrono::seconds>(since_1970).count();
  }
}

static void from_json(const nlohmann::json& json, SavedDevice& saved) {
  for_each_required(saved, [&](const char* name, auto& value) { json.at(name).get_to(value); });
  saved.origin = {json.value("address", ""), json.value("credential", "")};
  saved.protocol = json.value("protocol", 0U);
  if (json.contains("heard_at")) {
    const std::chrono::seconds since_1970(json.at("heard_at").get<uint32_t>());
    saved.heard_at = rpc::Instant(since_1970 - steady_epoch());
  }
}

bool DeviceHistory::is_incompatible() const {
  return protocol != 0 && protocol != rpc::protocol_version;
}

SavedDevice DeviceHistory::saved(rpc::Instant now) const {
  return {device,
          jobs,
          failures,
          strikes,
          drained,
          is_quarantined(now),
          runners.empty() && left_in_good_standing,
          origin,
          protocol,
          runners.empty() ? heard_at : std::nullopt};
}

DeviceHistory DeviceHistory::restored(const SavedDevice& saved, rpc::Instant now) {
  return {.device = saved.device,
          .origin = saved.origin,
          .protocol = saved.protocol,
          .heard_at = saved.heard_at,
          .left_at = now,
          .left_in_good_standing = saved.left_in_good_standing,
          .jobs = saved.jobs,
          .failures = saved.failures,
          .strikes = saved.strikes,
          .quarantined_until = saved.quarantined ? now + quarantine : rpc::Instant(),
          .drained = saved.drained};
}

std::string devices_text(const std::vector<SavedDevice>& devices) {
  return nlohmann::json(devices).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::vector<SavedDevice> parse_devices(const std::string& text) try {
  return parse_json(text).get<std::vector<SavedDevice>>();
} catch (const nlohmann::json::exception& error) {
  throw InputError("the list of the tracker's devices is damaged: {}", message_of(error));
}

}  // namespace hone
