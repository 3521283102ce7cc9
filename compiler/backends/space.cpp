#include "compiler/backends/space.h"

#include <algorithm>
#include <limits>
#include <map>

#include "compiler/backends/backend.h"
#include "compiler/backends/settings.h"
#include "compiler/schedule/distance.h"
#include "compiler/schedule/setting.h"

namespace hone {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Its rewrites and placements.
Schedule without_loops(const Schedule& schedule) {
  Schedule bare{schedule.rewrites};
  for (const StageSchedule& stage : schedule.stages)
    bare.stages.push_back({stage.stage, stage.placement});
  return bare;
}

/// What makes and prices the schedules of one family.
struct Generator {
  Schedule bare;  ///< What they have in common: all but the loops.
  Subspace* subspace;
  LoopFamily family;

  Schedule schedule_at(const Selection& selection) const {
    Schedule schedule = bare;
    for (StageSchedule& stage : family.loops(selection))
      *std::ranges::find(schedule.stages, stage.stage, &StageSchedule::stage) = std::move(stage);
    return schedule;
  }

  double seconds_of(const Schedule& schedule) const {
    return subspace->estimate(schedule.stages).seconds;
  }

  /// Such as "tiled, merge_axes, inline pad".
  std::string name() const {
    std::string text = family.name;
    for (const std::string& rewrite : bare.rewrites) text += ", " + rewrite;
    for (const StageSchedule& stage : bare.stages) {
      if (stage.placement == StageSchedule::Placement::inlined) text += ", inline " + stage.stage;
    }
    return text;
  }
};

}  // namespace

struct Space::State {
  const Backend& backend;
  Kernel kernel;
  Target target;
  SpaceOptions options;
  /// With these, there is one family and nothing that follows it.
  std::optional<Settings> settings;
  std::vector<Family> families;
  std::vector<Generator> generators;                                      ///< One for each family.
  std::vector<std::pair<Schedule, std::unique_ptr<Subspace>>> subspaces;  ///< By `without_loops`.
  std::vector<Point> best_points;
  std::map<std::vector<std::string>, double> guard_times;  ///< By rewrites.

  Subspace& subspace_of(const Schedule& bare) {
    for (const auto& [known, subspace] : subspaces) {
      if (known == bare) return *subspace;
    }
    Structure structure = structure_of(apply_rewrites(kernel, bare.rewrites), bare.stages);
    // A guard's bounds on the error hold only for whole factors.
    SpaceOptions own = options;
    if (accuracy_of(bare.rewrites) == Accuracy::guarded) own.precision = ProductPrecision::full;
    return *subspaces.emplace_back(bare, backend.subspace(std::move(structure), target, own))
                .second;
  }

  void add_families(std::vector<std::string> rewrites, bool only_compute_bound) {
    const Kernel rewritten = apply_with_cleanups(kernel, rewrites);
    for (const std::vector<StageSchedule>& stages : backend.placements(rewritten, options.sizes)) {
      const Schedule bare{rewrites, stages};
      Subspace& subspace = subspace_of(bare);
      for (LoopFamily& family : subspace.families(only_compute_bound)) {
        const Generator& added =
            generators.emplace_back(Generator{bare, &subspace, std::move(family)});
        families.push_back({added.name(), added.family.choices.choices()});
      }
    }
  }

  /// Whether the rewrite has families of its own here. `plain` is the kernel as rewrites see it.
  bool offers(const Rewrite& row, const Kernel& plain) const {
    if (row.accuracy > options.accuracy) return false;
    if (row.widens_bytes && !backend.capabilities(target).widens_bytes) return false;
    if (row.purpose == Rewrite::Purpose::arithmetic) return row.apply(plain).has_value();
    // Threads must also be short of results at the planned sizes.
    return row.purpose == Rewrite::Purpose::parallelism &&
           backend.capabilities(target).divides_only_results && row.apply(plain) &&
           row.apply(bind_sizes(plain, options.sizes));
  }

  /// What the guard of these rewrites adds to each call that passes it.
  double guard_seconds(const std::vector<std::string>& rewrites) {
    if (const auto known = guard_times.find(rewrites); known != guard_times.end())
      return known->second;
    const std::optional<Kernel> guard = guard_of(kernel, rewrites);
    if (!guard) return guard_times[rewrites] = 0;
    const Space space(*guard, target, {.sizes = options.sizes, .accuracy = Accuracy::reorders});
    return guard_times[rewrites] =
               space.estimate(space.schedule_at(space.best_points().front())).seconds +
               backend.skipped_part_seconds(target);
  }
};

Space::Space(const Kernel& kernel, const Target& target, const SpaceOptions& options)
    : state_(std::make_shared<State>(
          State{backend_for(target), kernel, target, options, settings_of(kernel, target)})) {
  if (state_->settings) {
    state_->families = {state_->settings->family()};
    return;
  }
  state_->add_families({}, false);
  const Kernel plain = apply_rewrites(kernel, {});
  for (const Rewrite& row : all_rewrites()) {
    if (state_->offers(row, plain))
      state_->add_families({row.name}, row.purpose == Rewrite::Purpose::arithmetic);
  }
}

const std::vector<Family>& Space::families() const { return state_->families; }

double Family::size() const {
  double points = 1;
  for (const Choice& choice : choices) points *= static_cast<double>(choice.options.size());
  return points;
}

double Space::size() const {
  double total = 0;
  for (const Family& family : families()) total += family.size();
  return total;
}

Schedule Space::schedule_at(const Point& point) const {
  if (state_->settings) return state_->settings->schedule_at(point);
  return state_->generators.at(point.family).schedule_at(point.options);
}

Point Space::nearest_point(const Schedule& schedule) const {
  if (state_->settings) return state_->settings->nearest_point(schedule);
  const Schedule bare = without_loops(schedule);
  double least = infinity;
  for (const Generator& generator : state_->generators)
    least = std::min(least, distance(generator.bare, bare));
  std::map<double, Point> found;
  for (size_t family = 0; family < families().size(); ++family) {
    const Generator& generator = state_->generators[family];
    if (distance(generator.bare, bare) > least) continue;
    const ScoredSelection nearest =
        descend_from_guesses(generator.family.choices, [&](const Selection& selection) {
          return distance(generator.schedule_at(selection), schedule);
        });
    found.emplace(nearest.score, Point{family, nearest.selection});
  }
  return found.begin()->second;
}

Estimate Space::estimate(const Schedule& schedule) const {
  if (state_->settings) return state_->settings->estimate(schedule);
  require_staged(schedule);
  Estimate estimate = state_->subspace_of(without_loops(schedule)).estimate(schedule.stages);
  estimate.seconds += state_->guard_seconds(schedule.rewrites);
  return estimate;
}

std::vector<Point> Space::best_points() const {
  if (state_->settings) return {state_->settings->best_point()};
  if (!state_->best_points.empty()) return state_->best_points;
  std::multimap<double, Point> ranked;
  for (size_t family = 0; family < families().size(); ++family) {
    const Generator& generator = state_->generators[family];
    const ScoredSelection best =
        descend_from_guesses(generator.family.choices, [&](const Selection& selection) {
          return generator.seconds_of(generator.schedule_at(selection));
        });
    ranked.emplace(best.score + state_->guard_seconds(generator.bare.rewrites),
                   Point{family, best.selection});
  }
  for (const auto& [seconds, point] : ranked) state_->best_points.push_back(point);
  return state_->best_points;
}

Schedule Space::best_from(const Schedule& start,
                          const std::function<bool(const Schedule&)>& accepts) const {
  if (state_->settings) return start;
  const Point nearest = nearest_point(start);
  const Generator& generator = state_->generators[nearest.family];
  double least = infinity;
  const ScoredSelection best =
      descend(generator.family.choices, nearest.options, [&](const Selection& selection) {
        const Schedule schedule = generator.schedule_at(selection);
        const double seconds = generator.seconds_of(schedule);
        // Accepting takes far longer than estimating.
        return seconds < least && accepts(schedule) ? least = seconds : infinity;
      });
  return best.score < estimate(start).seconds ? generator.schedule_at(best.selection) : start;
}

Schedule default_schedule(const Kernel& kernel, const Target& target, const SpaceOptions& options) {
  const Space space(kernel, target, options);
  return space.schedule_at(space.best_points().front());
}

}  // namespace hone
