#include "tuner/problem.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/error.h"

namespace hone::tuner {

double Estimate::log_seconds() const { return std::log(std::max(seconds.value_or(1), 1e-12)); }

std::vector<Point> Problem::starting_points() const {
  std::vector<Point> points;
  for (const Family& family : families())
    points.push_back({points.size(), std::vector<size_t>(family.choices.size())});
  return points;
}

/// Trees only compare a feature with thresholds, so an option's index serves as well as its value.
Estimate Problem::estimate(const Point& point) const {
  std::vector<float> features{static_cast<float>(point.family)};
  for (size_t family = 0; family < families().size(); ++family) {
    for (size_t i = 0; i < families()[family].choices.size(); ++i)
      features.push_back(family == point.family ? static_cast<float>(point.options[i]) : NAN);
  }
  return {.features = std::move(features)};
}

Estimate Problem::estimate_candidate(const std::string& candidate) const {
  return estimate(nearest_point(candidate));
}

std::string Problem::default_candidate() const {
  const Point point = starting_points().at(0);
  std::string candidate = candidate_at(point);
  if (!allows(point))
    throw InputError("the default of {} breaks its constraints: {}", key().name, candidate);
  return candidate;
}

}  // namespace hone::tuner
