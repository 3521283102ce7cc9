#include "session/timing/builds.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "runtime/target/json.h"
#include "session/base/model_file.h"
#include "session/planning/open_problem.h"
#include "session/problems/source/tensors.h"
#include "session/remote/pools.h"
#include "session/remote/sync.h"
#include "tracker/sync.h"

namespace hone {
namespace {

std::set<std::string> parts_of(const KeptBuild& build) {
  std::set<std::string> parts;
  for (const std::string& piece : build.pieces) parts.insert(part_of_piece(piece));
  return parts;
}

KeptBuild find_kept(const Database& database, const BuildToTime& today, const std::string& label,
                    bool is_only_file) {
  const Target& target = today.portable.module.target();
  const std::vector<KeptBuild> all = kept_builds(database, label, target);
  if (all.empty()) {
    const std::vector<std::string> labels = labels_in(database, target);
    throw InputError("no build is kept as {} for {}; {}", label, describe(target),
                     labels.empty() ? "keep one with --save"
                                    : fmt::format("the labels are {}", fmt::join(labels, ", ")));
  }
  const bool has_one_name =
      std::ranges::count(all, all[0].name, &KeptBuild::name) == std::ssize(all);
  const Dimensions sizes = today.problem_sizes.value_or(Dimensions());
  std::string others;
  for (const KeptBuild& build : all) {
    if (build.sizes == sizes &&
        (build.name == today.path.filename() || (is_only_file && has_one_name)))
      return build;
    others += fmt::format("\n  {} {}", build.name, to_text(build.sizes));
  }
  throw InputError("{} holds no build of {} {}; it holds:{}", label, today.path.filename().string(),
                   to_text(sizes), others);
}

/// By their sizes.
std::map<Dimensions, std::string> kept_settings(const OpenProblem& problem,
                                                const std::string& label) {
  if (label.empty()) return {};
  const TargetRequest& request = problem.options().target;
  fetch_results(request.database, request.fleet,
                {.parts = {part_of_label(label, problem.target())}});
  std::map<Dimensions, std::string> settings;
  for (const KeptBuild& build :
       kept_builds(Database::open_read_only(request.database), label, problem.target())) {
    if (build.name == problem.tasks().problem().path.filename())
      settings[build.sizes] = build.setting;
  }
  return settings;
}

void add_builds(const std::filesystem::path& path, const CompileOptions& options,
                const std::string& against, std::vector<BuildToTime>& builds) {
  const OpenProblem problem(path, options);
  const std::map<Dimensions, std::string> kept = kept_settings(problem, against);
  const auto kept_sizes = kept | std::views::keys;
  for (ChosenSetting& chosen : problem.settings({kept_sizes.begin(), kept_sizes.end()})) {
    if (!chosen.winner && !options.untuned && !chosen.setting.empty()) {
      const auto task = problem.tasks().at(chosen.sizes, problem.target(), "");
      const tuner::Point point =
          task->nearest_point(kept.contains(chosen.sizes) ? kept.at(chosen.sizes) : "");
      const bool takes_kept = kept.contains(chosen.sizes) && task->allows(point);
      if (takes_kept) chosen.setting = source::parse_setting(task->candidate_at(point));
      if (const auto& notify = options.target.fleet.notify)
        notify(fmt::format("{} has {} values, since {}", path.string(),
                           takes_kept ? "the kept build's" : "its first", chosen.reason));
    }
    builds.push_back(
        {.path = path,
         .portable = PortableModule(problem.build(chosen)),
         .problem_sizes = chosen.sizes,
         .problem_inputs = source::make_inputs(problem.tasks().problem(), chosen.sizes),
         .problem_setting = source::to_text(chosen.setting)});
  }
}

}  // namespace

std::vector<BuildToTime> open_builds(const std::vector<std::filesystem::path>& paths,
                                     const CompileOptions& options, const std::string& against) {
  std::vector<BuildToTime> builds;
  for (const std::filesystem::path& path : paths) {
    if (is_problem_file(path)) {
      add_builds(path, options, against, builds);
    } else {
      builds.push_back({path, PortableModule::open(path, options)});
    }
  }
  return builds;
}

BuildToTime kept_build_for(const BuildToTime& today, const std::string& label, bool is_only_file,
                           const TargetRequest& request) {
  fetch_results(request.database, request.fleet,
                {.parts = {part_of_label(label, today.portable.module.target())}});
  const KeptBuild kept =
      find_kept(Database::open_read_only(request.database), today, label, is_only_file);
  fetch_results(request.database, request.fleet, {.parts = parts_of(kept)});
  const Bytes bytes = copy_bytes(read_build(Database::open_read_only(request.database), kept));
  return {kept.name, PortableModule(bytes), today.problem_sizes, today.problem_inputs, label};
}

void keep(const std::vector<BuildToTime>& builds, const std::string& label,
          const std::vector<BenchRecord>& records, const TargetRequest& request) {
  if (label.empty() && is_read_only_database(request.database)) return;
  const FleetRequest& fleet = request.fleet;
  const std::unique_ptr<rpc::Client> client = fleet.tracker.empty() ? nullptr : connect(fleet);
  Database database = Database::open(request.database);
  Scope pieces;
  Scope rest;
  for (const BuildToTime& build : builds) {
    if (label.empty()) break;
    const Target& target = build.portable.module.target();
    const std::string part = part_of_label(label, target);
    // Otherwise this revision of the label could lose to the tracker's, or drop its other builds.
    if (rest.parts.insert(part).second && client)
      fetch_results(database, *client, {.parts = {part}}, fleet.stop);
    keep_build(
        database, label, target,
        {build.path.filename(), build.problem_sizes.value_or(Dimensions()), build.problem_setting},
        build.portable.file.bytes.view());
    pieces.parts.merge(parts_of(kept_builds(database, label, target).back()));
  }
  for (const BenchRecord& record : records) rest.parts.insert(add_bench_record(database, record));
  if (!client) return;
  for (const Scope& scope : {pieces, rest}) send_results(database, *client, scope, {}, fleet.stop);
}

}  // namespace hone
