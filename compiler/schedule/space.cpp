#include "compiler/schedule/space.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "compiler/backends/cpu/space/sketch.h"
#include "compiler/backends/gpu/space/estimate.h"
#include "compiler/backends/gpu/space/planner.h"
#include "compiler/schedule/placements.h"
#include "compiler/schedule/rewrites.h"

namespace hone {
namespace {

using Score = std::function<double(const Schedule&)>;

struct Scored {
  double score;
  std::vector<size_t> options;
};

/// Changes one choice at a time to its best option.
Scored descend(const FamilySketch& sketch, std::vector<size_t> options, const Score& score) {
  int rounds = 3;
  double least = score(sketch.schedule(options));
  for (bool improved = true; improved && least > 0 && rounds-- > 0;) {
    improved = false;
    for (size_t choice = 0; choice < options.size(); ++choice) {
      std::vector<size_t> trial = options;
      for (trial[choice] = 0; trial[choice] < sketch.family.choices[choice].options.size();
           ++trial[choice]) {
        const double value = trial == options ? least : score(sketch.schedule(trial));
        if (value >= least) continue;
        least = value;
        options = trial;
        improved = true;
      }
    }
  }
  return {least, std::move(options)};
}

Scored lowest_in(const FamilySketch& sketch, const Score& score) {
  const auto& [whole, small] = sketch.guesses;
  Scored first = descend(sketch, whole, score);
  if (whole == small || first.score == 0) return first;
  Scored second = descend(sketch, small, score);
  return second.score < first.score ? second : first;
}

double differs(const auto& a, const auto& b) { return a == b ? 0 : 1; }

/// How far the loops and packs of `a` are from having a match in `b`.
double unmatched(const StageSchedule& a, const StageSchedule& b) {
  double total = 0;
  for (const Pack& pack : a.packs) {
    total += 0.3 * differs(std::ranges::count(b.packs, pack), 1) +
             0.5 * differs(std::ranges::count(b.packs, pack.tensor, &Pack::tensor), 1);
  }
  // Loops on an axis are paired from the inside out, since the register tile matters most.
  std::map<std::string, std::vector<size_t>> partners;
  for (size_t i = 0; i < b.loops.size(); ++i) partners[b.loops[i].axis].push_back(i);
  std::set<std::string> seen;
  for (size_t i = a.loops.size(); i-- > 0;) {
    const Loop& loop = a.loops[i];
    const double weight = seen.insert(loop.axis).second ? 2 : 0.25;
    std::vector<size_t>& left = partners[loop.axis];
    if (left.empty()) {
      total += 1.5;
      continue;
    }
    const Loop& partner = b.loops[left.back()];
    total += weight * std::fabs(std::log2(static_cast<double>(loop.step) /
                                          static_cast<double>(partner.step))) +
             0.5 * differs(loop.role, partner.role) +
             0.1 * differs(a.loops.size() - i, b.loops.size() - left.back());
    left.pop_back();
  }
  return total;
}

double difference(const StageSchedule& a, const StageSchedule& b) {
  return 4 * differs(a.vector_axis, b.vector_axis) + differs(a.location, b.location) +
         differs(a.location.host, b.location.host) + differs(a.shared_buffers, b.shared_buffers) +
         0.1 * differs(a.fetches, b.fetches) + unmatched(a, b) + unmatched(b, a);
}

double difference(const Schedule& a, const Schedule& b) {
  constexpr double unrelated = 100;
  double total = a.rewrites == b.rewrites ? 0 : unrelated;
  for (const StageSchedule& stage : a.stages) {
    const auto other = std::ranges::find(b.stages, stage.stage, &StageSchedule::stage);
    total += other == b.stages.end() || other->placement != stage.placement
                 ? unrelated
                 : difference(stage, *other);
  }
  return total;
}

}  // namespace

struct Space::State {
  Kernel kernel;
  Target target;
  SpaceOptions options;
  std::vector<Family> families;
  std::vector<FamilySketch> sketches;
  std::optional<gpu::Planner> gpu;
  std::vector<std::pair<Schedule, std::shared_ptr<const Analysis>>> analyses;  ///< By outline.
  std::vector<Point> best_points;
  std::map<std::vector<std::string>, double> guard_times;  ///< By rewrites.

  /// What the guard of these rewrites adds to each call that passes it.
  double guard_seconds(const std::vector<std::string>& rewrites) {
    if (const auto known = guard_times.find(rewrites); known != guard_times.end())
      return known->second;
    const std::optional<Kernel> guard = guard_of(kernel, rewrites);
    if (!guard) return guard_times[rewrites] = 0;
    const Space space(*guard, target, {.sizes = options.sizes, .allow_winograd = false});
    // A GPU launches the direct form too, only for its threads to find that they have no work.
    return guard_times[rewrites] =
               space.estimate(space.schedule_at(space.best_points().front())).seconds +
               (gpu ? gpu::empty_launch_seconds() : 0);
  }

  const std::shared_ptr<const Analysis>& analysis_of(const Schedule& outline) {
    for (const auto& [known, analysis] : analyses) {
      if (known == outline) return analysis;
    }
    Analysis analysis{structure_of(apply_rewrites(kernel, outline.rewrites), outline.stages)};
    for (const Nest& nest : analysis.structure.nests) {
      analysis.profiles.push_back(profile_of(analysis.structure, nest, options.sizes));
    }
    return analyses.emplace_back(outline, std::make_shared<const Analysis>(std::move(analysis)))
        .second;
  }

  Estimate estimate(const Analysis& analysis, const Schedule& schedule) const {
    return estimate_plan(analysis, plan_of(analysis.structure, schedule.stages), target,
                         options.cold_constants);
  }

  void add_families(std::vector<std::string> rewrites, bool tiled_only) {
    const Kernel rewritten = apply_with_sure_rewrites(kernel, rewrites);
    for (const std::vector<StageSchedule>& stages : placement_options(rewritten, options.sizes)) {
      const Schedule outline{rewrites, stages};
      const std::shared_ptr<const Analysis> analysis = analysis_of(outline);
      for (const bool is_tiled : {false, true}) {
        if (is_tiled ? !can_tile(analysis->structure) : tiled_only) continue;
        const auto sketch = std::make_shared<const Sketch>(outline, analysis, is_tiled, target);
        sketches.push_back(
            {{family_name(is_tiled ? "tiled" : "staged", outline), sketch->choices()},
             outline,
             sketch->guesses(),
             [sketch](const std::vector<size_t>& chosen) { return sketch->schedule(chosen); },
             [this, analysis](const Schedule& schedule) {
               return estimate(*analysis, schedule).seconds;
             }});
      }
    }
  }
};

Space::Space(const Kernel& kernel, const Target& target, const SpaceOptions& options)
    : state_(std::make_shared<State>(State{kernel, target, options})) {
  if (target.gpu) {
    state_->sketches = state_->gpu.emplace(kernel, target, options).sketches();
    return;
  }
  const Kernel plain = apply_rewrites(kernel, {});
  state_->add_families({}, false);
  if (target.threads > 1 && split_reductions(plain) &&
      split_reductions(bind_sizes(plain, options.sizes)))
    state_->add_families({"split_reductions"}, false);
  for (const int tile : {2, 4}) {
    if (options.allow_winograd && apply_winograd(plain, tile))
      state_->add_families({fmt::format("winograd_{}", tile)}, true);
  }
}

const std::vector<Family>& Space::families() const {
  for (size_t i = state_->families.size(); i < state_->sketches.size(); ++i)
    state_->families.push_back(state_->sketches[i].family);
  return state_->families;
}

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
  return state_->sketches.at(point.family).schedule(point.options);
}

Point Space::nearest_point(const Schedule& schedule) const {
  const Schedule outline = outline_of(schedule);
  const auto distance_of = [&](const FamilySketch& sketch) {
    return difference(sketch.outline, outline);
  };
  double closest_outline = std::numeric_limits<double>::infinity();
  for (const FamilySketch& sketch : state_->sketches)
    closest_outline = std::min(closest_outline, distance_of(sketch));
  std::map<double, Point> found;
  for (size_t family = 0; family < families().size(); ++family) {
    const FamilySketch& sketch = state_->sketches[family];
    if (distance_of(sketch) > closest_outline) continue;
    const Scored nearest =
        lowest_in(sketch, [&](const Schedule& other) { return difference(other, schedule); });
    found.emplace(nearest.score, Point{family, nearest.options});
  }
  return found.begin()->second;
}

Estimate Space::estimate(const Schedule& schedule) const {
  Estimate estimate = state_->gpu
                          ? state_->gpu->estimate(schedule)
                          : state_->estimate(*state_->analysis_of(outline_of(schedule)), schedule);
  estimate.seconds += state_->guard_seconds(schedule.rewrites);
  return estimate;
}

std::vector<Point> Space::best_points() const {
  if (!state_->best_points.empty()) return state_->best_points;
  std::multimap<double, Point> ranked;
  for (size_t family = 0; family < families().size(); ++family) {
    const FamilySketch& sketch = state_->sketches[family];
    const Scored best = lowest_in(sketch, sketch.seconds);
    ranked.emplace(best.score + state_->guard_seconds(sketch.outline.rewrites),
                   Point{family, best.options});
  }
  for (const auto& [seconds, point] : ranked) state_->best_points.push_back(point);
  return state_->best_points;
}

Schedule Space::best_from(const Schedule& start,
                          const std::function<bool(const Schedule&)>& accepts) const {
  const Point nearest = nearest_point(start);
  const FamilySketch& sketch = state_->sketches[nearest.family];
  constexpr double refused = std::numeric_limits<double>::infinity();
  double least = refused;
  const Scored best = descend(sketch, nearest.options, [&](const Schedule& schedule) {
    const double seconds = sketch.seconds(schedule);
    // Accepting takes far longer than estimating.
    return seconds < least && accepts(schedule) ? least = seconds : refused;
  });
  return best.score < estimate(start).seconds ? sketch.schedule(best.options) : start;
}

Schedule default_schedule(const Kernel& kernel, const Target& target, const SpaceOptions& options) {
  const Space space(kernel, target, options);
  return space.schedule_at(space.best_points().front());
}

}  // namespace hone
