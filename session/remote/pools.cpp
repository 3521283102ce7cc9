#include "session/remote/pools.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "runtime/base/error.h"
#include "runtime/target/json.h"
#include "session/base/stop.h"
#include "session/base/text.h"
#include "session/remote/device_fit.h"

namespace hone {
namespace {

/// For a runner that was started a moment ago, or whose tracker was.
constexpr std::chrono::seconds time_to_register{3};
constexpr rpc::Duration poll_interval{200};

bool serve(const std::vector<rpc::DeviceStatus>& devices, const std::string& key) {
  return std::ranges::any_of(devices, [&](const rpc::DeviceStatus& status) {
    return status.device->key == key && status.state <= rpc::DeviceState::paused;
  });
}

std::string keys_text(const std::vector<rpc::DeviceStatus>& devices) {
  std::set<std::string> keys;
  for (const rpc::DeviceStatus& status : devices) {
    if (status.state < rpc::DeviceState::lost) keys.insert(printable(status.device->key));
  }
  return keys.empty() ? "no runners" : fmt::format("runners only for {}", fmt::join(keys, ", "));
}

/// The names of devices, by their target.
using Groups = std::map<std::string, std::vector<std::string>>;

void tell_of_unlike_devices(const Groups& groups, const std::string& chosen,
                            const FleetRequest& request) {
  for (const auto& [target, names] : groups) {
    if (target == chosen || !request.notify) continue;
    const std::vector<std::string> fields =
        differing_fields(parse_target(target), parse_target(chosen));
    request.notify(printable(fmt::format(
        "leaving out {}: unlike {} of the pool {} in {}; give unlike devices their own key",
        fmt::join(names, ", "), groups.at(chosen).front(), request.key, fmt::join(fields, ", "))));
  }
}

[[noreturn]] void explain_absence(const FleetRequest& request,
                                  const std::vector<rpc::DeviceStatus>& devices) {
  const auto has_key = [&](const rpc::DeviceStatus& status) {
    return status.device->key == request.key;
  };
  if (std::ranges::none_of(devices, has_key)) throw unknown_key(request, devices);
  for (const rpc::DeviceStatus& status : devices) {
    if (!has_key(status) || status.state != rpc::DeviceState::incompatible) continue;
    throw Error("no device serves the pool {}, and {} cannot join it: {}", request.key,
                printable(status.device->name), printable(status.advice));
  }
  throw Error("every device of the pool {} is drained, quarantined or lost; see `hone devices`",
              request.key);
}

}  // namespace

std::string compiler_identity() {
  return fmt::format("hone {}, generator {}", HONE_VERSION, generator_version);
}

std::unique_ptr<rpc::Client> connect(const FleetRequest& request) {
  if (request.tracker.empty())
    throw InputError("no tracker is named; give --tracker HOST:PORT, or set HONE_TRACKER");
  const rpc::Address address = rpc::Address::parse(request.tracker);
  return std::make_unique<rpc::Client>(
      address, rpc::Token::read(rpc::token_path(request.token_file)), request.notify);
}

std::vector<rpc::DeviceStatus> ask_for_devices(rpc::Client& client, const std::stop_token& stop) {
  std::optional<rpc::Answer> answer = client.ask({}, stop);
  if (!answer || stop.stop_requested()) throw Interrupted();
  return std::move(answer->devices);
}

InputError unknown_key(const FleetRequest& request, const std::vector<rpc::DeviceStatus>& devices) {
  return InputError("unknown key {}: the tracker at {} has {}", request.key, request.tracker,
                    keys_text(devices));
}

bool is_served(rpc::Client& client, const std::string& key) {
  return serve(client.ask({}).devices, key);
}

rpc::PoolId find_pool(rpc::Client& client, const FleetRequest& request,
                      const std::stop_token& stop) {
  const rpc::Instant deadline = rpc::Clock::now() + time_to_register;
  Groups groups;
  std::map<std::string, int64_t> jobs_done;
  std::set<std::string> misfits;
  std::vector<rpc::DeviceStatus> devices;
  while (true) {
    devices = ask_for_devices(client, stop);
    for (const rpc::DeviceStatus& status : devices) {
      const rpc::Device& device = *status.device;
      if (device.key != request.key || status.state > rpc::DeviceState::paused) continue;
      groups[device.target].push_back(device.name);
      jobs_done[device.target] += status.jobs;
      if (!fits(device, request)) misfits.insert(device.target);
    }
    if (!groups.empty() || rpc::Clock::now() > deadline) break;
    std::this_thread::sleep_for(poll_interval);
  }
  if (groups.empty()) explain_absence(request, devices);
  const auto merit = [&](const auto& group) {
    const auto& [target, names] = group;
    const bool has_cores = parse_target(target).threads >= request.threads;
    return std::tuple(!misfits.contains(target), has_cores, names.size(), jobs_done[target]);
  };
  const std::string& target = std::ranges::max_element(groups, {}, merit)->first;
  tell_of_unlike_devices(groups, target, request);
  return {request.key, target};
}

void await_runners(rpc::Client& client, const FleetRequest& request, rpc::Duration patience,
                   const std::stop_token& stop) {
  const rpc::Instant start = rpc::Clock::now();
  for (bool has_told = false;; std::this_thread::sleep_for(poll_interval)) {
    const std::vector<rpc::DeviceStatus> devices = ask_for_devices(client, stop);
    if (serve(devices, request.key)) return;
    const auto waited = rpc::Clock::now() - start;
    if (waited >= patience) explain_absence(request, devices);
    if (waited >= time_to_register && request.notify && !std::exchange(has_told, true)) {
      request.notify(
          fmt::format("no device serves the pool {}; waiting for one. The tracker has {}",
                      request.key, keys_text(devices)));
    }
  }
}

}  // namespace hone
