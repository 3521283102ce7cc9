#include "api/report/report.h"

#include "api/output_file.h"
#include "api/remote.h"
#include "api/report/page.h"
#include "api/target.h"
#include "database/upkeep.h"
#include "runtime/file.h"
#include "runtime/target_json.h"

namespace hone {
namespace {

/// Whether it is that device, on all or on some of its threads.
bool is_part_of(Target target, const Target& device) {
  const bool fits = target.threads <= device.threads;
  target.threads = device.threads;
  return fits && target == device;
}

void measure_rooflines(std::vector<ModelDigest>& models, const FleetRequest& fleet) {
  const Target here = host_target();
  const Target pool = resolve_target({.fleet = fleet});
  std::map<std::string, Roofline> measured;
  for (ModelDigest& model : models) {
    const bool is_remote = !fleet.key.empty() && is_part_of(model.target, pool);
    if (!is_remote && !is_part_of(model.target, here)) continue;
    const auto [known, is_new] = measured.try_emplace(to_json(model.target));
    if (is_new) known->second = measure_roofline(model.target, is_remote ? fleet : FleetRequest{});
    model.roofline = known->second;
  }
}

}  // namespace

size_t write_report(const std::filesystem::path& page, const ReportOptions& options) {
  require_place_for_page(page);
  share_results(options.database, options.fleet);
  std::vector<std::string> names;
  for (const auto& file : options.models) names.push_back(std::filesystem::path(file).filename());
  std::vector<ModelDigest> models = digest_models(open_existing(options.database), names);
  measure_rooflines(models, options.fleet);
  write_file(page, report_page(models));
  return models.size();
}

}  // namespace hone
