#include "tracker/device_history.h"

#include <nlohmann/json.hpp>

#include "runtime/base/error.h"
#include "runtime/base/json.h"

namespace hone {

namespace rpc {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PoolId, key, target)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Device, pool, name, cores, compiler, memory_bytes, machine,
                                   most_threads, instance)
}  // namespace rpc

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
