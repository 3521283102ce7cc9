#include "session/remote/device_fit.h"

#include <algorithm>

#include "runners/device_target.h"
#include "runtime/base/error.h"
#include "runtime/target/json.h"
#include "session/remote/target.h"

namespace hone {

bool fits(const rpc::Device& device, const FleetRequest& request) {
  const Target own = parse_target(device.target);
  return request.target ? is_part_of(*request.target, own, device.most_threads)
                        : request.threads <= std::max(own.threads, device.most_threads);
}

Target target_to_time(const rpc::Device& device, const FleetRequest& request) {
  const Target own = parse_target(device.target);
  Target asked = with_threads(request.target.value_or(own), request.threads);
  if (fits(device, request)) return asked;

  const std::string devices = request.key.empty() ? "this machine" : "the pool " + request.key;
  if (!can_run(own, asked)) {
    throw InputError("code for {} cannot run on {}; name a pool of such devices with --key",
                     describe(asked), describe(own));
  }
  if (is_part_of(asked, own, asked.threads)) {
    throw InputError(
        "cannot time {0} threads on {1}, which runs at most {2} at once; pass --threads {2}, or "
        "name a pool of larger devices with --key",
        asked.threads, devices, std::max(own.threads, device.most_threads));
  }
  throw InputError(
      "timings on {}, which is {}, would not hold for {}; leave out --target, or name a pool of "
      "such "
      "devices with --key",
      devices, describe(own), describe(asked));
}

}  // namespace hone
