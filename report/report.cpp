#include "report/report.h"

#include "database/upkeep.h"
#include "report/page.h"
#include "runners/device_target.h"
#include "runtime/base/file.h"
#include "runtime/devices/traits.h"
#include "runtime/target/json.h"
#include "session/base/output_file.h"
#include "session/base/stop.h"
#include "session/remote/pools.h"
#include "session/remote/sync.h"
#include "session/remote/target.h"

namespace hone {
namespace {

bool is_here(const Target& target) {
  try {
    return is_part_of(target, resolve_target({.name = device_for(target)}));
  } catch (const InputError&) {  // This machine has no such GPU.
    return false;
  }
}

void measure_rooflines(std::vector<ModelDigest>& models, const ReportOptions& options) {
  const FleetRequest& fleet = options.fleet;
  const bool has_devices = !fleet.key.empty() && is_served(*connect(fleet), fleet.key);
  const Target pool = resolve_target({.database = options.database, .fleet = fleet});
  std::map<std::string, Roofline> measured;
  for (ModelDigest& model : models) {
    throw_if_stopped(fleet.stop);
    if (model.is_problem()) continue;
    const bool is_remote = has_devices && is_part_of(model.target, pool);
    if (!is_remote && !is_here(model.target)) continue;
    const auto [known, is_new] = measured.try_emplace(to_json(model.target));
    if (is_new)
      known->second =
          measure_roofline(model.target, is_remote ? fleet : FleetRequest{.stop = fleet.stop});
    model.roofline = known->second;
  }
}

}  // namespace

size_t write_report(const std::filesystem::path& page, const ReportOptions& options) {
  require_place_for_page(page);
  std::vector<std::string> names;
  for (const auto& file : options.models) names.push_back(std::filesystem::path(file).filename());
  if (names.empty()) {
    mention_unused_tracker(options.fleet);
  } else {
    fetch_results(options.database, options.fleet, {.models = {names.begin(), names.end()}});
  }
  const Database database = open_existing(options.database);
  std::vector<ModelDigest> models = digest_models(database, names);
  std::vector<BenchRecord> history = bench_records(database);
  std::erase_if(history, [&](const BenchRecord& each) {
    return !names.empty() && std::ranges::count(names, each.name) == 0;
  });
  for (const std::string& name : names) {
    if (std::ranges::count(models, name, &ModelDigest::file) +
            std::ranges::count(history, name, &BenchRecord::name) ==
        0)
      throw InputError("the database holds no results for a model named {}", name);
  }
  measure_rooflines(models, options);
  write_file(page, report_page(models, history));
  return models.size();
}

}  // namespace hone
