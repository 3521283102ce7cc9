#include "tuner/constraints.h"

#include <utility>

namespace hone::tuner {
namespace {

constexpr int most_draws = 1000;

/// Moves a choice by `steps`, unless that leaves its list.
bool move(const Problem& problem, Point& point, size_t choice, ptrdiff_t steps) {
  const ptrdiff_t option = static_cast<ptrdiff_t>(point.options[choice]) + steps;
  if (option < 0 || option >= std::ssize(problem.families()[point.family].choices[choice].options))
    return false;
  point.options[choice] = static_cast<size_t>(option);
  return true;
}

}  // namespace

std::optional<Point> repair(const Problem& problem, const Point& point,
                            std::optional<size_t> fixed) {
  if (problem.allows(point)) return point;
  bool has_room = true;
  for (ptrdiff_t distance = 1; std::exchange(has_room, false); ++distance) {
    for (size_t choice = 0; choice < point.options.size(); ++choice) {
      for (const ptrdiff_t steps : {-distance, distance}) {
        Point moved = point;
        if (choice == fixed || !move(problem, moved, choice, steps)) continue;
        if (problem.allows(moved)) return moved;
        has_room = true;
      }
    }
  }
  return std::nullopt;
}

std::vector<Point> neighbours(const Problem& problem, const Point& point, size_t reach) {
  std::vector<Point> found;
  for (size_t choice = 0; choice < point.options.size(); ++choice) {
    for (const ptrdiff_t direction : {-1, 1}) {
      const size_t enough = found.size() + reach;
      for (Point moved = point; found.size() < enough && move(problem, moved, choice, direction);) {
        if (std::optional<Point> allowed = repair(problem, moved, choice))
          found.push_back(std::move(*allowed));
      }
    }
  }
  return found;
}

std::optional<Point> random_allowed_point(const Problem& problem, Random& random) {
  for (int draw = 0; draw < most_draws; ++draw) {
    Point point = random_point(problem.families(), random);
    if (problem.allows(point)) return point;
  }
  return std::nullopt;
}

}  // namespace hone::tuner
