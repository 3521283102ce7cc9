#include "session/prices/prices.h"

#include <cstdlib>
#include <optional>

#include "runners/device_target.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "runtime/base/user_folders.h"
#include "runtime/devices/traits.h"
#include "runtime/target/json.h"
#include "session/base/deadline.h"
#include "session/prices/measure.h"

namespace hone {
namespace {

/// Prices are those of one core, so the threads do not count.
std::filesystem::path file_for(Target target) {
  target.threads = 1;
  target.prices.clear();
  return user_data_folder() / "prices" /
         (abbreviated(to_string(content_hash(to_json(target)))) + ".json");
}

/// A file that is missing or damaged holds none.
std::optional<NamedPrices> recall(const Target& target) try {
  NamedPrices prices = parse_target(read_file(file_for(target), limits::small_file_bytes)).prices;
  require_plausible(prices);
  return prices.empty() ? std::nullopt : std::optional(std::move(prices));
} catch (const InputError&) {
  return std::nullopt;
}

/// Throws `InputError` if it cannot be written.
std::filesystem::path place_for(const Target& target) {
  const std::filesystem::path file = file_for(target);
  std::error_code reported_next;
  create_directories(file.parent_path(), reported_next);
  require_writable_folder(file);
  return file;
}

bool takes_stored_prices(const Target& target, const TargetRequest& request) {
  const char* setting = std::getenv("HONE_MEASURE_PRICES");
  return traits_of(target).uses_host_cores && !is_known_core(target) && names_devices(request) &&
         (setting == nullptr || std::string_view(setting) != "0");
}

}  // namespace

Target with_prices(Target target, const TargetRequest& request,
                   std::chrono::milliseconds patience) {
  if (!takes_stored_prices(target, request)) return target;
  if (const std::optional<NamedPrices> stored = recall(target)) {
    target.prices = *stored;
    return target;
  }
  std::optional<FleetRequest> device = devices_named_by(request);
  if (!device) return target;
  const Deadline deadline(std::chrono::steady_clock::now() + patience, request.fleet.stop);
  device->stop = deadline.token();
  try {
    const std::filesystem::path file = place_for(target);
    Target priced = target;
    priced.prices = measure_prices(target, *device);
    // Another process may have stored its own meanwhile, and compiled with them.
    priced.prices = recall(target).value_or(priced.prices);
    write_file(file, to_json(priced) + "\n");
    return priced;
  } catch (const Error& error) {
    if (request.fleet.notify && !request.fleet.stop.stop_requested()) {
      request.fleet.notify(fmt::format(
          "the prices of {} are not measured, so default schedules may be slower: {}", target.cpu,
          deadline.has_passed() ? "the device did not answer in time" : error.what()));
    }
    return target;
  }
}

Target with_fresh_prices(Target target, const TargetRequest& request) {
  if (!traits_of(target).uses_host_cores)
    throw InputError("only a CPU's prices can be measured, and this is {}", describe(target));
  std::optional<FleetRequest> device = devices_named_by(request);
  if (!device && request.fleet.key.empty() && is_part_of(target, host_target(), target.threads))
    device = FleetRequest{.stop = request.fleet.stop};
  if (!device) {
    throw InputError("no device like {} is at hand; measure on one, or name its pool with --key",
                     describe(target));
  }
  target.prices = measure_prices(target, *device);
  if (takes_stored_prices(target, request)) write_file(place_for(target), to_json(target) + "\n");
  return target;
}

}  // namespace hone
