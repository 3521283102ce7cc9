#include <algorithm>
#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "cli/terminal/table.h"
#include "runtime/base/error.h"
#include "session/remote/pools.h"
#include "tracker/status_json.h"

namespace hone::cli {
namespace {

struct DevicesFlags {
  FleetRequest fleet;
  std::string drain;
  std::string resume;
  bool json = false;
};

/// Drains or resumes as asked, and returns the devices that have the key, if one is given.
std::vector<rpc::DeviceStatus> consult_tracker(const DevicesFlags& flags) {
  const auto is_left_out = [&key = flags.fleet.key](const rpc::DeviceStatus& status) {
    return !key.empty() && status.device->key != key;
  };
  const std::unique_ptr<rpc::Client> client = connect(flags.fleet);
  std::vector<rpc::DeviceStatus> devices = client->ask({}).devices;
  if (!flags.fleet.key.empty() && std::ranges::all_of(devices, is_left_out))
    throw unknown_key(flags.fleet, devices);
  if (!flags.drain.empty())
    devices = client->ask({.topic = rpc::Topic::drain, .text = flags.drain}).devices;
  if (!flags.resume.empty())
    devices = client->ask({.topic = rpc::Topic::resume, .text = flags.resume}).devices;
  std::erase_if(devices, is_left_out);
  return devices;
}

std::string ago(int64_t seconds) {
  for (const auto& [unit, length] : {std::pair("d", 86400), {"h", 3600}, {"min", 60}}) {
    if (seconds >= 2 * length) return fmt::format("{} {} ago", seconds / length, unit);
  }
  return fmt::format("{} s ago", seconds);
}

Table table_of(const Json& devices) {
  Table table{{"key", "name", "state", "jobs", "failures", "queued", "last contact", "version",
               "address", "credential", "runner", "CPUs", "MiB", "target"}};
  for (const Json& device : devices) {
    const auto cell = [&](const char* field) -> std::string {
      const Json& value = device.at(field);
      if (value.is_null() || value == "") return "-";
      return value.is_string() ? value.get<std::string>() : value.dump();
    };
    const Json& silence = device.at("last_contact_seconds");
    table.push_back({cell("key"), cell("name"), cell("state"), cell("jobs"), cell("failures"),
                     cell("queued"), silence.is_null() ? "-" : ago(silence.get<int64_t>()),
                     cell("version"), cell("address"), cell("credential"), cell("runner"),
                     cell("cpus"), std::to_string(device.at("memory_bytes").get<int64_t>() >> 20),
                     cell("target")});
  }
  return table;
}

void warn_about(const std::vector<rpc::DeviceStatus>& devices) {
  const auto warn = [](const std::string& text) { fmt::print(stderr, "{}\n", printable(text)); };
  if (devices.empty()) warn("No runner has joined; start one with `hone runner`");
  std::map<std::string, std::string> targets;
  for (const rpc::DeviceStatus& status : devices) {
    const rpc::Device& device = *status.device;
    if (status.state == rpc::DeviceState::incompatible) {
      warn(fmt::format("{} cannot join: {}", device.name, status.advice));
    } else if (status.state != rpc::DeviceState::lost &&
               targets.try_emplace(device.key, device.target).first->second != device.target) {
      warn(fmt::format("{} is unlike other devices of {}; their timings are never mixed",
                       device.name, device.key));
    }
  }
}

int list_devices(const DevicesFlags& flags) {
  const std::vector<rpc::DeviceStatus> listed = consult_tracker(flags);
  warn_about(listed);
  const Json devices = devices_json(listed, /*has_details=*/flags.json);
  if (flags.json) {
    print_json({{"devices", devices}});
  } else {
    print_table(table_of(devices));
  }
  return done;
}

}  // namespace

void add_devices(Command hone) {
  const Command command = hone.subcommand("devices", "List a tracker's devices, or drain one",
                                          "hone devices --tracker lab:7463");
  const auto flags = std::make_shared<DevicesFlags>();
  add_tracker_flags(command, flags->fleet);
  const Option drain =
      command.option("--drain", "NAME", flags->drain, "Give this device no more jobs");
  command.option("--resume", "NAME", flags->resume, "End a drain or a quarantine").excludes(drain);
  add_json_flag(command, flags->json);
  command.action([flags] { return list_devices(*flags); });
}

}  // namespace hone::cli
