#include "tracker/device_history.h"

#include <nlohmann/json.hpp>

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
}

static void from_json(const nlohmann::json& json, DeviceT& device) {
  for_each_field(device, [&](const auto& path, auto& value) { json.at(path).get_to(value); });
}

}  // namespace rpc::wire

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SavedDevice, device, jobs, failures, strikes, drained,
                                   quarantined, left_in_good_standing)

SavedDevice DeviceHistory::saved(rpc::Instant now) const {
  return {device,
          jobs,
          failures,
          strikes,
          drained,
          is_quarantined(now),
          runners == 0 && left_in_good_standing};
}

DeviceHistory DeviceHistory::restored(const SavedDevice& saved, rpc::Instant now) {
  return {.device = saved.device,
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
