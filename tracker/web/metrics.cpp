#include "tracker/web/metrics.h"

#include <fmt/format.h>

#include <iterator>

#include "rpc/wire.h"
#include "tracker/admission.h"

namespace hone::web {
namespace {

using rpc::DeviceState;
using rpc::DeviceStatus;

/// The format has these three escapes, and takes any other UTF-8 as it is.
std::string label(std::string_view name, const std::string& value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : valid_utf8(value)) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

std::string state_label(DeviceState state) {
  return label("state", rpc::wire::EnumNameDeviceState(state));
}

double seconds(int64_t milliseconds) { return static_cast<double>(milliseconds) / 1000; }

class Exposition {
 public:
  /// The samples that follow are of this metric. A name that ends in "_total" is a counter's.
  void begin(std::string_view name, std::string_view help) {
    name_ = name;
    fmt::format_to(std::back_inserter(text), "# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                   name.ends_with("_total") ? "counter" : "gauge");
  }

  void add(auto value, std::initializer_list<std::string_view> labels = {}) {
    text += name_;
    if (labels.size() > 0)
      fmt::format_to(std::back_inserter(text), "{{{}}}", fmt::join(labels, ","));
    fmt::format_to(std::back_inserter(text), " {}\n", value);
  }

  std::string text;

 private:
  std::string_view name_;
};

void add_tracker(Exposition& out, const FleetStatus& status) {
  out.begin("hone_tracker_info", "The tracker's version.");
  out.add(1, {label("version", rpc::program_version()),
              label("protocol", std::to_string(rpc::protocol_version))});
  out.begin("hone_tracker_uptime_seconds", "Time since the tracker started.");
  out.add(seconds(status.uptime.count()));
  out.begin("hone_clients", "Commands that are connected.");
  out.add(status.clients);
  out.begin("hone_refusals_total", "Failed handshakes, and messages that were turned away.");
  out.add(status.refusals);
  out.begin("hone_jobs_finished_total", "Jobs that have ended since the tracker started.");
  for (const rpc::Outcome outcome : rpc::wire::EnumValuesOutcome()) {
    if (outcome == rpc::Outcome::drifted) continue;  // Such a job is run again.
    out.add(status.finished.at(static_cast<size_t>(outcome)),
            {label("outcome", rpc::wire::EnumNameOutcome(outcome))});
  }
}

void add_pools(Exposition& out, const FleetStatus& status) {
  std::map<std::string, std::map<DeviceState, int>> counts;
  for (const auto& [key, jobs] : status.queued) counts[key];
  for (const DeviceStatus& each : status.devices)
    ++counts[valid_utf8(each.device->key)][each.state];

  out.begin("hone_pool_queued_jobs", "Jobs that wait for a device.");
  for (const auto& [key, states] : counts)
    out.add(status.queued.contains(key) ? status.queued.at(key) : 0, {label("key", key)});
  out.begin("hone_pool_devices", "Devices in each state.");
  for (auto& [key, states] : counts) {
    for (const DeviceState state : rpc::wire::EnumValuesDeviceState())
      out.add(states[state], {label("key", key), state_label(state)});
  }
}

void add_devices(Exposition& out, const std::vector<DeviceStatus>& devices) {
  std::vector<std::string> names;
  for (const DeviceStatus& each : devices)
    names.push_back(label("key", each.device->key) + "," + label("name", each.device->name));
  const auto add_each = [&](std::string_view name, std::string_view help, const auto& value_of) {
    out.begin(name, help);
    for (size_t i = 0; i < devices.size(); ++i) out.add(value_of(devices[i]), {names[i]});
  };

  out.begin("hone_device_info", "The version, address and credential of a device's runner.");
  for (size_t i = 0; i < devices.size(); ++i) {
    const DeviceStatus& each = devices[i];
    out.add(1, {names[i], label("version", each.device->version),
                label("protocol", each.protocol == 0 ? "" : std::to_string(each.protocol)),
                label("address", each.address), label("credential", each.credential)});
  }
  add_each("hone_device_up", "1 if a device's runner is connected.",
           [](const DeviceStatus& each) { return each.state < DeviceState::lost ? 1 : 0; });
  add_each("hone_device_serving", "1 if it is also neither drained nor quarantined.",
           [](const DeviceStatus& each) { return each.state <= DeviceState::paused ? 1 : 0; });
  add_each("hone_device_jobs_total", "Jobs that a device has finished.",
           [](const DeviceStatus& each) { return each.jobs; });
  add_each("hone_device_failures_total", "Jobs that a device has failed, or fallen silent with.",
           [](const DeviceStatus& each) { return each.failures; });
  add_each("hone_device_busy_seconds_total", "Time on jobs since the tracker started.",
           [](const DeviceStatus& each) { return seconds(each.busy_ms); });
  out.begin("hone_device_last_contact_seconds", "Time since a device's runner was last heard.");
  for (size_t i = 0; i < devices.size(); ++i) {
    if (devices[i].silent_ms >= 0) out.add(seconds(devices[i].silent_ms), {names[i]});
  }
}

}  // namespace

std::string metrics_text(const FleetStatus& status) {
  Exposition out;
  add_tracker(out, status);
  add_pools(out, status);
  add_devices(out, status.devices);
  return std::move(out.text);
}

}  // namespace hone::web
