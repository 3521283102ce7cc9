// The commands tracker, runner and devices.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <memory>
#include <sstream>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/json.h"
#include "cli/runner_command.h"
#include "cli/terminal/table.h"
#include "runners/base/this_device.h"
#include "runtime/base/error.h"
#include "runtime/target/json.h"
#include "session/problems/kinds.h"
#include "session/remote/pools.h"
#include "tracker/tracker.h"

namespace hone::cli {
namespace {

struct TrackerFlags {
  std::string listen = fmt::format("127.0.0.1:{}", rpc::default_port);
  std::string lease = fmt::format("{}ms", rpc::default_lease.count());
  std::filesystem::path database;
  std::filesystem::path token_file;
};

void explain_joining(std::string address, const std::filesystem::path& token_file) {
  if (address.starts_with("127.") || address.starts_with("[::1]")) {
    fmt::print(stderr, "Only this machine can connect. For others, use --listen 0.0.0.0{}\n",
               address.substr(address.rfind(':')));
  } else if (address.starts_with("0.0.0.0:") || address.starts_with("[::]")) {
    address = host_name() + address.substr(address.rfind(':'));
  }
  fmt::print(stderr,
             "Whoever has the token can run code on every runner. To add a board:\n"
             "  ssh BOARD mkdir -p .config/hone\n"
             "  scp -p {} BOARD:.config/hone/token\n"
             "  ssh BOARD hone runner --tracker {} --key KEY\n",
             (std::ostringstream() << token_file).str(), address);
}

/// On a full disk, what the file holds can still be served.
Database open_to_serve(const std::filesystem::path& file, const DatabaseOptions& options) {
  try {
    return Database::open(file, options);
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    log_line(fmt::format("cannot file results: {}", error.what()));
    return Database::open_read_only(file, options);
  }
}

int serve_tracker(const TrackerFlags& flags) {
  const rpc::Address address = rpc::Address::parse(flags.listen);
  const rpc::Duration lease = parse_duration(flags.lease);
  if (lease < std::chrono::seconds(1) || lease > std::chrono::hours(24))
    throw InputError("--lease must be from 1s to 24h");
  const std::stop_token stop = stop_on_interrupt();
  const std::filesystem::path file =
      flags.database.empty() ? default_tracker_database_path() : flags.database;
  Database database = open_to_serve(file, {.stop = stop, .notify = log_line});
  const std::filesystem::path token_file = rpc::token_path(flags.token_file);
  if (rpc::Token::create(token_file)) log_line("made the token file " + token_file.string());

  rlimit files{};  // Each peer takes a descriptor.
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  rpc::EventLoop loop;
  const Tracker tracker(loop, address, rpc::Token::read(token_file), lease, std::move(database),
                        log_line);
  log_line("listening on " + tracker.address().text);
  log_line(fmt::format("sharing {} with everyone who has the token", file.string()));
  explain_joining(tracker.address().text, token_file);
  loop.run_until(stop);
  return interrupted;
}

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

int list_devices(const DevicesFlags& flags) {
  constexpr std::array states{"idle",    "busy",        "paused", "draining",
                              "drained", "quarantined", "lost"};
  const std::vector<rpc::DeviceStatus> listed = consult_tracker(flags);
  if (listed.empty()) fmt::print(stderr, "No runner has joined; start one with `hone runner`\n");

  Json devices = Json::array();
  Table table{
      {"key", "name", "state", "jobs", "failures", "queued", "runner", "CPUs", "MiB", "target"}};
  std::map<std::string, std::string> targets;
  for (const auto& [device, state, jobs, failures, queued] : listed) {
    const std::string& key = device->key;
    const std::string target = describe(parse_target(device->target));
    const char* state_name = states.at(static_cast<size_t>(state));
    const char* kind = device->compiler.empty() ? "thin" : "full";
    devices.push_back({{"key", key},
                       {"name", device->name},
                       {"target", target},
                       {"state", state_name},
                       {"jobs", jobs},
                       {"failures", failures},
                       {"queued", queued},
                       {"runner", kind},
                       {"cpus", device->cores},
                       {"memory_bytes", device->memory_bytes},
                       {"target_details", Json::parse(device->target)}});
    table.push_back({key, device->name, state_name, std::to_string(jobs), std::to_string(failures),
                     std::to_string(queued), kind, device->cores,
                     std::to_string(device->memory_bytes >> 20), target});
    if (state != rpc::DeviceState::lost &&
        targets.try_emplace(key, device->target).first->second != device->target) {
      fmt::print(stderr, "{} is unlike other devices of {}; their timings are never mixed\n",
                 device->name, key);
    }
  }
  if (flags.json) {
    print_json({{"devices", devices}});
  } else {
    print_table(table);
  }
  return done;
}

}  // namespace

void add_tracker(Command hone) {
  const Command command = hone.subcommand("tracker", "Broker jobs between tuners and runners",
                                          "hone tracker --listen 0.0.0.0:7463");
  const auto flags = std::make_shared<TrackerFlags>();
  command.option("--listen", "HOST:PORT", flags->listen, "By default, " + flags->listen);
  command.option("--lease", "TIME", flags->lease, "How long a peer may be silent; by default, 10s");
  command.option("--db", "FILE", flags->database,
                 "The database to share; by default, $HONE_DB or tracker.db beside your own");
  add_token_flag(command, flags->token_file);
  command.action([flags] { return serve_tracker(*flags); });
}

void add_runner(Command hone) {
  describe_runner(hone.subcommand("runner", "Serve this machine to a tracker",
                                  "hone runner --tracker lab:7463 --key pi5"),
                  {.builder = build_trial, .compiler = compiler_identity()});
}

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
