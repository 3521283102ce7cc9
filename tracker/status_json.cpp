#include "tracker/status_json.h"

#include <numeric>

#include "rpc/wire.h"
#include "runtime/base/error.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

struct ShownTarget {
  std::string text = "unknown";
  Json details;
};

ShownTarget shown_target(const std::string& json) try {
  const std::string text = describe(parse_target(json));
  return {text, Json::parse(json)};
} catch (const InputError&) {
  return {};
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace

Json devices_json(std::span<const rpc::DeviceStatus> devices, bool has_details) {
  Json list = Json::array();
  std::map<std::string_view, ShownTarget> targets;
  for (const rpc::DeviceStatus& status : devices) {
    const rpc::Device& device = *status.device;
    const auto [target, is_new] = targets.try_emplace(device.target);
    if (is_new) target->second = shown_target(device.target);
    Json& entry = list.emplace_back();
    entry["key"] = device.key;
    entry["name"] = device.name;
    entry["target"] = target->second.text;
    entry["state"] = rpc::wire::EnumNameDeviceState(status.state);
    entry["jobs"] = status.jobs;
    entry["failures"] = status.failures;
    entry["queued"] = status.queued;
    entry["runner"] =
        device.target.empty() ? Json() : Json(device.compiler.empty() ? "thin" : "full");
    entry["cpus"] = device.cores;
    entry["memory_bytes"] = device.memory_bytes;
    entry["version"] = or_null(device.version);
    entry["protocol"] = status.protocol == 0 ? Json() : Json(status.protocol);
    entry["address"] = or_null(status.address);
    entry["last_contact_seconds"] = status.silent_ms < 0 ? Json() : Json(status.silent_ms / 1000);
    entry["credential"] = or_null(status.credential);
    entry["advice"] = or_null(status.advice);
    if (has_details) entry["target_details"] = target->second.details;
  }
  return list;
}

std::string status_json(const FleetStatus& status) {
  Json json;
  json["version"] = rpc::program_version();
  json["protocol"] = rpc::protocol_version;
  json["uptime_seconds"] = static_cast<double>(status.uptime.count()) / 1000;
  json["clients"] = status.clients;
  json["jobs_finished"] = std::reduce(status.finished.begin(), status.finished.end());
  json["queues"] = Json::array();
  for (const auto& [key, jobs] : status.queued)
    json["queues"].push_back({{"key", key}, {"queued", jobs}});
  json["devices"] = devices_json(status.devices, false);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace hone
