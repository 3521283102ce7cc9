#include "api/transfer.h"

#include <cmath>

#include "api/stored_task.h"
#include "compiler/codegen/compile_kernel.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"

namespace hone {
namespace {

constexpr size_t most_neighbours = 3;
/// An unmeasured schedule must promise more than the prediction's usual error.
constexpr double ratio_to_beat = 0.98;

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

}  // namespace

std::vector<Neighbour> nearest_neighbours(const Database& database, const Kernel& kernel,
                                          const SpaceOptions& options, const Target& target) {
  const std::vector<double> own = log_extents(kernel, options.sizes);
  const std::string text = canonical_text(kernel);
  std::map<std::pair<double, std::string>, Neighbour> by_distance_and_key;
  for (const auto& [key, task, records, best] :
       database.neighbours(structure_text(kernel), target, generator_version)) {
    const Bindings its_sizes(task.sizes.begin(), task.sizes.end());
    const bool is_itself = task.kernel == text && its_sizes == options.sizes &&
                           task.conditions == conditions_of(options);
    if (!best || is_itself) continue;
    try {
      Neighbour neighbour{parse_schedule(best->schedule), best->ratio};
      const std::vector<double> its = log_extents(parse_kernel(task.kernel), its_sizes);
      if (its.size() != own.size()) continue;
      for (size_t i = 0; i < own.size(); ++i) neighbour.distance += std::abs(own[i] - its[i]);
      by_distance_and_key[{neighbour.distance, key}] = neighbour;
    } catch (const InputError&) {
      continue;  // Another version stored it.
    }
  }
  std::vector<Neighbour> nearest;
  for (auto& [order, neighbour] : by_distance_and_key) {
    if (nearest.size() == most_neighbours) break;
    nearest.push_back(std::move(neighbour));
  }
  return nearest;
}

std::optional<Schedule> transfer_schedule(const std::vector<Neighbour>& neighbours,
                                          const Kernel& kernel, const Target& target,
                                          const SpaceOptions& options,
                                          const Schedule& default_schedule) {
  if (neighbours.empty()) return std::nullopt;
  const Space space(kernel, target, options);
  double to_beat = ratio_to_beat * space.estimate(default_schedule).seconds;
  std::optional<Schedule> best;
  for (const Neighbour& neighbour : neighbours) {
    try {
      Schedule fitted = space.schedule_at(space.nearest_point(neighbour.winner));
      if (fitted.rewrites != neighbour.winner.rewrites || fitted == default_schedule) continue;
      // The analytic model's doubts count in full, even those that the neighbour overcame: on
      // another shape they often come true. The farther the neighbour, the less of its gain holds.
      const double seconds = space.estimate(fitted).seconds *
                             std::pow(neighbour.ratio, 1 / (1 + neighbour.distance / 8));
      if (seconds >= to_beat) continue;
      to_beat = seconds;
      best = std::move(fitted);
    } catch (const IllegalSchedule&) {
      continue;  // Another version stored it.
    }
  }
  return best;
}

}  // namespace hone
