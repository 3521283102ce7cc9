#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/backends/space.h"

namespace hone {

/// The space of a kernel whose loops are not Hone's to choose: one that is written as loops, or
/// that a plug-in runs. Each schedule is a setting of some tunables.
struct Settings {
  Schedule::Form form;
  std::vector<Tunable> tunables;
  /// The time of a value for each, or nothing if they do not fit. It is empty if there is no model.
  std::function<std::optional<double>(const std::vector<int64_t>&)> seconds;

  Family family() const;
  Schedule schedule_at(const Point& point) const;
  Point nearest_point(const Schedule& schedule) const;
  /// Throws `IllegalSchedule`.
  Estimate estimate(const Schedule& schedule) const;
  Point best_point() const;
};

/// Nothing for a kernel that the target's own back end schedules.
std::optional<Settings> settings_of(const Kernel& kernel, const Target& target);

}  // namespace hone
