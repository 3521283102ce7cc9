// The broker's list of devices: their names, and what an operator sees of them and asks for them.
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "rpc/wire.h"
#include "runtime/base/hash.h"
#include "tracker/admission.h"
#include "tracker/broker.h"

namespace hone {

using namespace rpc;

namespace {

/// A board chooses its marks, so its suffix must keep it among the names of its credential.
std::string marked(const std::string& name, uint64_t mark, const Origin& origin) {
  return fmt::format("{}{}{:06x}", name, origin.credential.empty() ? '.' : '/', mark >> 40);
}

uint64_t mark_of(const Origin& origin) { return content_hash(origin.address).low; }

int64_t milliseconds(Clock::duration time) { return time / Duration(1); }

}  // namespace

/// Boards that were flashed from one image share a host name, and so do the runners of one machine.
/// The first to come keeps it.
std::string Broker::unique_name(const Device& device, const Origin& origin) const {
  std::string name = valid_utf8(device.name);
  const auto set_apart = [&](uint64_t mark, const auto& is_another) {
    const auto holder = histories_.find(name);
    const bool is_taken = holder != histories_.end() && is_another(holder->second);
    if (is_taken || histories_.contains(marked(name, mark, origin)))
      name = marked(name, mark, origin);
  };
  set_apart(device.machine,
            [&](const DeviceHistory& holder) { return holder.device.machine != device.machine; });
  // A runner that returns with other flags, or with a credential, is still the same device.
  set_apart(device.instance, [&](const DeviceHistory& holder) {
    return !holder.runners.empty() && (holder.device.instance != device.instance ||
                                       holder.origin.credential != origin.credential);
  });
  // A twin that `part_twins` once set apart returns from the same address.
  const auto holder = histories_.find(name);
  if (holder == histories_.end() || holder->second.origin.address != origin.address)
    set_apart(mark_of(origin), [](const DeviceHistory&) { return false; });
  return name;
}

bool Broker::has_room(const std::string& name, const Origin& origin) const {
  if (origin.credential.empty()) return true;
  size_t count = 0;
  // A credential's names all start with its own.
  for (auto each = histories_.lower_bound(origin.credential);
       each != histories_.end() && each->first.starts_with(origin.credential); ++each) {
    const DeviceHistory& history = each->second;
    if (history.origin.credential == origin.credential)
      count += std::max<size_t>(history.runners.size(), each->first == name ? 0 : 1);
  }
  return count < most_devices_of_a_board;
}

DeviceHistory& Broker::take_name(Peer peer, const std::string& name) {
  Runner& runner = runners_.at(peer);
  runner.device.name = name;
  DeviceHistory& history = histories_[name];
  history.device = runner.device;
  history.origin = runner.origin;
  history.protocol = protocol_version;
  history.runners.push_back(peer);
  return history;
}

/// Clones of a container or a virtual machine can agree in every mark, and then a second one looks
/// like the first after a restart. But a runner that has been replaced does not go on speaking.
void Broker::part_twins(Peer earlier) {
  const std::string& shared = runners_.at(earlier).device.name;
  std::vector<Peer>& runners = histories_.at(shared).runners;
  for (auto later = std::ranges::find(runners, earlier) + 1; later != runners.end();) {
    const Peer twin = *later;
    const Runner& runner = runners_.at(twin);
    if (now_ - runner.joined_at < heartbeat_of(lease_)) break;  // The message may only be late.
    later = runners.erase(later);
    const auto is_in_use = [&](const std::string& name) {
      return histories_.contains(name) && !histories_.at(name).runners.empty();
    };
    std::string name = marked(shared, mark_of(runner.origin), runner.origin);
    for (uint64_t mark = twin; is_in_use(name); mark += uint64_t{1} << 40)
      name = marked(shared, mark, runner.origin);
    handlers_.log(fmt::format("two runners are named {}, so the later is now {}; give it a --name",
                              shared, name));
    take_name(twin, name);
    update_idleness(twin);
  }
}

void Broker::note_incompatible(Device device, uint32_t protocol, const Origin& origin,
                               Instant now) {
  tick(now);
  if (device.name.empty()) device.name = origin.name();
  device.name = unique_name(device, origin);
  if (!has_room(device.name, origin)) return;
  DeviceHistory& history = histories_[device.name];
  if (history.protocol != protocol) {
    handlers_.log(fmt::format("{} at {} cannot join: {}", device.name, origin.address,
                              upgrade_advice(protocol, device.version)));
  }
  history.device = std::move(device);
  history.origin = origin;
  history.protocol = protocol;
  history.heard_at = history.left_at = now;
  history.left_in_good_standing = false;
}

DeviceStatus Broker::status_of(const DeviceHistory& history) const {
  DeviceStatus status;
  const Runner* runner = history.runners.empty() ? nullptr : &runners_.at(history.runners.back());
  status.device = std::make_unique<Device>(runner ? runner->device : history.device);
  if (runner) {
    status.state = state_of(*runner);
  } else if (history.is_incompatible()) {
    status.state = DeviceState::incompatible;
    status.advice = upgrade_advice(history.protocol, history.device.version);
  } else {
    status.state = DeviceState::lost;
  }
  status.jobs = history.jobs;
  status.failures = history.failures;
  const auto pool = pools_.find(pool_of(*status.device));
  status.queued = pool == pools_.end() ? 0 : std::ssize(pool->second.queue);
  const Origin& origin = runner ? runner->origin : history.origin;
  status.address = origin.address;
  status.credential = origin.credential;
  status.protocol = runner ? protocol_version : history.protocol;
  const std::optional<Instant> heard_at = runner ? runner->heard_at : history.heard_at;
  status.silent_ms = heard_at ? std::max<int64_t>(0, milliseconds(now_ - *heard_at)) : -1;
  status.busy_ms = milliseconds(history.busy);
  if (runner && runner->lease)
    status.busy_ms = milliseconds(history.busy + (now_ - jobs_.at(*runner->lease).leased_at));
  return status;
}

std::vector<DeviceStatus> Broker::devices() const {
  std::vector<DeviceStatus> devices;
  devices.reserve(histories_.size());
  for (const auto& [name, history] : histories_) {
    if (!history.runners.empty() || !history.left_in_good_standing)
      devices.push_back(status_of(history));
  }
  std::sort(devices.begin(), devices.end(), [](const DeviceStatus& a, const DeviceStatus& b) {
    return std::tie(a.device->key, a.device->name) < std::tie(b.device->key, b.device->name);
  });
  return devices;
}

FleetStatus Broker::status() const {
  FleetStatus status{.uptime = Duration(milliseconds(now_ - started_at_)),
                     .devices = devices(),
                     .clients = std::ssize(clients_),
                     .finished = finished_};
  for (const auto& [id, pool] : pools_) status.queued[valid_utf8(id.key)] += std::ssize(pool.queue);
  return status;
}

std::vector<SavedDevice> Broker::saved_devices() const {
  std::vector<SavedDevice> devices;
  devices.reserve(histories_.size());
  for (const auto& [name, history] : histories_) devices.push_back(history.saved(now_));
  return devices;
}

void Broker::restore(const std::vector<SavedDevice>& devices) {
  for (const SavedDevice& saved : devices)
    histories_[saved.device.name] = DeviceHistory::restored(saved, now_);
}

void Broker::answer(Peer from, const Query& query) {
  if (query.topic == Topic::drain || query.topic == Topic::resume) {
    const auto history = histories_.find(query.text);
    if (history == histories_.end()) {
      return handlers_.send(from,
                            Answer{.number = query.number,
                                   .problem = fmt::format("no device is named {}", query.text)});
    }
    if (query.topic == Topic::drain) {
      history->second.drained = true;
      history->second.left_in_good_standing = false;
    } else {
      history->second.resume();
    }
    for (const auto& [peer, runner] : runners_) update_idleness(peer);
    for (auto& [id, pool] : pools_) dispatch(pool);
  }
  handlers_.send(from, Answer{.number = query.number, .devices = devices()});
}

}  // namespace hone
