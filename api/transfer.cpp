#include "api/transfer.h"

#include <algorithm>
#include <cmath>

#include "compiler/codegen/compile_kernel.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"

namespace hone {
namespace {

constexpr size_t neighbours_to_weigh = 3;
/// An unmeasured schedule must promise more than the prediction's usual error.
constexpr double ratio_to_beat = 0.98;

struct Neighbour {
  std::string key;
  Kernel kernel;
  Bindings sizes;
  Schedule winner;
  double ratio = 1;
  double distance = 0;
};

std::vector<double> log_extents(const Kernel& kernel, const Bindings& sizes) {
  std::vector<double> extents;
  for (const Stage& stage : bind_sizes(kernel, sizes).stages) {
    for (const auto* axes : {&stage.axes, &stage.inner_axes}) {
      for (const Axis& axis : *axes) {
        extents.push_back(std::log1p(static_cast<double>(axis.extent.as_integer().value_or(0))));
      }
    }
  }
  return extents;
}

std::vector<Neighbour> nearest(const Database& database, const Kernel& kernel,
                               const Bindings& sizes, const Target& target, size_t most) {
  const std::vector<double> own = log_extents(kernel, sizes);
  const std::string text = canonical_text(kernel);
  std::vector<Neighbour> found;
  for (const auto& [key, task, records, best] :
       database.neighbours(structure_text(kernel), target, generator_version)) {
    const Bindings its_sizes(task.sizes.begin(), task.sizes.end());
    if (!best || (task.kernel == text && its_sizes == sizes)) continue;
    try {
      Neighbour neighbour{key, parse_kernel(task.kernel), its_sizes, parse_schedule(best->schedule),
                          best->ratio};
      const std::vector<double> its = log_extents(neighbour.kernel, its_sizes);
      if (its.size() != own.size()) continue;
      for (size_t i = 0; i < own.size(); ++i) neighbour.distance += std::abs(own[i] - its[i]);
      found.push_back(std::move(neighbour));
    } catch (const InputError&) {  // A later version stored it.
    }
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Neighbour& a, const Neighbour& b) { return a.distance < b.distance; });
  found.resize(std::min(found.size(), most));
  return found;
}

/// The winner's measured ratio to its default, over the ratio that the analytic model expects.
std::optional<double> surprise_of(const Neighbour& neighbour, const Database& database,
                                  const Target& target, SpaceOptions options) {
  options.sizes = neighbour.sizes;
  const Space space(neighbour.kernel, target, options);
  for (const StoredTrial& trial : database.trials(neighbour.key)) {
    if (!trial.is_default || trial.generator != generator_version) continue;
    return neighbour.ratio * space.estimate(parse_schedule(trial.schedule)).seconds /
           space.estimate(neighbour.winner).seconds;
  }
  return std::nullopt;
}

}  // namespace

StoredTask stored_task(const std::string& name, const Kernel& kernel,
                       const std::map<std::string, int64_t>& sizes, const Target& target) {
  return {name, canonical_text(kernel), structure_text(kernel), sizes, target};
}

std::vector<Schedule> nearest_winners(const Database& database, const Kernel& kernel,
                                      const Bindings& sizes, const Target& target, size_t most) {
  std::vector<Schedule> winners;
  for (Neighbour& neighbour : nearest(database, kernel, sizes, target, most)) {
    winners.push_back(std::move(neighbour.winner));
  }
  return winners;
}

std::optional<Schedule> transfer_schedule(const Database& database, const Kernel& kernel,
                                          const Target& target, const SpaceOptions& options,
                                          const Schedule& default_schedule) {
  const std::vector<Neighbour> neighbours =
      nearest(database, kernel, options.sizes, target, neighbours_to_weigh);
  if (neighbours.empty()) return std::nullopt;
  const Space space(kernel, target, options);
  double to_beat = ratio_to_beat * space.estimate(default_schedule).seconds;
  std::optional<Schedule> best;
  for (const Neighbour& neighbour : neighbours) {
    try {
      const std::optional<double> surprise = surprise_of(neighbour, database, target, options);
      if (!surprise) continue;
      Schedule fitted = space.schedule_at(space.nearest_point(neighbour.winner));
      // The farther the neighbour, the less of its lesson holds.
      const double seconds =
          space.estimate(fitted).seconds * std::pow(*surprise, 1 / (1 + neighbour.distance / 8));
      if (seconds >= to_beat || fitted == default_schedule) continue;
      to_beat = seconds;
      best = std::move(fitted);
    } catch (const InputError&) {  // This version has no such schedule.
    }
  }
  return best;
}

}  // namespace hone
