#include "session/tuning/transfer.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/backends/compile_kernel.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"
#include "runtime/target/identity.h"
#include "session/model/stored_task.h"

namespace hone {
namespace {

constexpr size_t most_near_winners = 4;
constexpr size_t most_neighbours = 3;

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

std::vector<std::string> near_winners(const Database& database, const StoredTask& task) {
  const std::string own_key = task_key(task);
  std::multimap<double, std::string> by_distance;
  for (const TaskSummary& other : database.tasks_of_kernel(task.kernel, generator_version)) {
    const std::optional<double> distance = identity_distance(other.task.target, task.target);
    if (distance && other.best && other.key != own_key && other.task.sizes == task.sizes)
      by_distance.emplace(*distance, other.best->schedule);
  }
  std::vector<std::string> winners;
  for (auto& [distance, winner] : by_distance) {
    if (winners.size() < most_near_winners && std::ranges::count(winners, winner) == 0)
      winners.push_back(std::move(winner));
  }
  return winners;
}

std::vector<Schedule> nearest_winners(const Database& database, const Kernel& kernel,
                                      const SpaceOptions& options, const Target& target) {
  const std::vector<double> own = log_extents(kernel, options.sizes);
  const std::string text = canonical_text(kernel);
  std::map<std::pair<double, std::string>, Schedule> by_distance_and_key;
  for (const auto& [key, task, records, best] :
       database.neighbours(structure_text(kernel), target, generator_version)) {
    const Bindings its_sizes(task.sizes.begin(), task.sizes.end());
    const bool is_itself = task.kernel == text && its_sizes == options.sizes &&
                           task.conditions == conditions_of(options);
    if (!best || is_itself) continue;
    try {
      const std::vector<double> its = log_extents(parse_kernel(task.kernel), its_sizes);
      if (its.size() != own.size()) continue;
      double distance = 0;
      for (size_t i = 0; i < own.size(); ++i) distance += std::abs(own[i] - its[i]);
      by_distance_and_key.emplace(std::pair(distance, key), parse_schedule(best->schedule));
    } catch (const InputError&) {
      continue;  // Another version stored it.
    }
  }
  std::vector<Schedule> nearest;
  for (auto& [order, winner] : by_distance_and_key) {
    if (nearest.size() == most_neighbours) break;
    nearest.push_back(std::move(winner));
  }
  return nearest;
}

}  // namespace hone
